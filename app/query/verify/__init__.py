"""Checks the database against the WARC files, and has damaged pages fetched again."""
