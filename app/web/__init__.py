"""The HTTP endpoint behind `longline serve`."""
