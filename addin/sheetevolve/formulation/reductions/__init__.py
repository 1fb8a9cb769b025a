"""One reduction to a file, as REDUCTION. formulation/reducing.py finds and applies them."""
