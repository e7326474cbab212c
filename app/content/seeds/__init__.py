"""Seed files, as people save them."""
