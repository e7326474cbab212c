"""HTTP messages as values: headers, media types and content encodings."""
