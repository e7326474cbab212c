"""Rendering in Chromium. It has no network access: each of its requests is intercepted and fetched for it."""
