"""What a browser's requests pass through on their way to a fetch worker and back."""
