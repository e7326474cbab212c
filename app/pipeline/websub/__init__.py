"""Push feeds: a subscriber to the W3C recommendation WebSub."""
