"""Traps: learns which URL shapes and parameters of a host yield nothing new, and cuts them."""
