"""The names of the functions that a discovered formula may use. It imports nothing, so the window can list them."""

OPTIONAL = "/", "^", "SQRT", "EXP", "LN", "SIN", "COS"
"""Sums and products are always allowed."""
