"""The parse stage: from responses to links, text and WARC records."""
