"""Reading the corpus: documents, explanations and counts."""
