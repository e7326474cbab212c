"""The frontier: batches, per-host queues and leases."""
