"""A Chromium that has no network of its own."""
