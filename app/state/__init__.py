"""Each table's one owner, with its SQL, and the WARC files. It knows nothing of the stages."""
