"""The names of the functions that a discovered formula may use. It imports nothing, so the window can list them."""

OPTIONAL = "/", "^", "SQRT", "EXP", "LN", "SIN", "COS", "TANH", "ASIN", "ACOS", "ATAN", "IF", "MIN", "MAX", "ABS"
"""Sums and products are always allowed."""
