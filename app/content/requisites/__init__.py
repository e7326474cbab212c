"""Finds what pages, style sheets, modules and manifests load."""
