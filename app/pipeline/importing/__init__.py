"""Takes the captures of other archives through parse, dedup and store, with their own dates and no request."""
