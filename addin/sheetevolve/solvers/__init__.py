"""One adapter for each solver, which imports its library only when it runs. choosing.py finds them."""
