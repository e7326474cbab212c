"""Storage: WARC files and the commit of a visit."""
