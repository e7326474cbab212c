"""The HTML report: what it reads from a corpus, and how it draws that."""
