"""A page's main text and metadata."""
