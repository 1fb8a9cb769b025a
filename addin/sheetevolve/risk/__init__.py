"""Models with random draws."""
