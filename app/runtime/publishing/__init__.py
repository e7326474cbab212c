"""Rounds of `publish`: the command plans and commits each, and the workers write its files."""
