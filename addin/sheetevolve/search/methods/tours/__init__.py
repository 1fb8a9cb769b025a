"""Round trips and paths whose cost is the sum of their legs."""
