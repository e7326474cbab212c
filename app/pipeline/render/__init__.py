"""Runs the scripts of pages in Chromium, whose every request our own fetcher makes."""
