"""An exact solver, beside the other members."""
