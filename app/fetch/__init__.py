"""Fetching: HTTP, DNS, robots.txt and the visit to a host."""
