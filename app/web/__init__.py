"""The HTTP API, the console and the routes for monitors and hubs: all that `longline serve` answers."""
