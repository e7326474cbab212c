"""A page's main text as Markdown."""
