"""The fetch stage: polite requests to one leased host."""
