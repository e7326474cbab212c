"""URLs: resolving, keys and filters. No I/O."""
