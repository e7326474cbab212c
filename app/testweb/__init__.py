"""A web on loopback addresses, for tests, benchmarks and the demo."""
