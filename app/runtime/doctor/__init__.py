"""Checks a deployment from this machine, and changes nothing that lasts."""
