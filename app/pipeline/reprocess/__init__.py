"""Reads stored pages again from the WARC files, by the present recipe and plug-ins."""
