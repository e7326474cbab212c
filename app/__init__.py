"""Longline: a polite, durable web crawler."""
