"""The formulas that a model reads, their true values, and a second engine's verdict on ours."""
