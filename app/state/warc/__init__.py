"""The WARC files, in a folder or a bucket."""
