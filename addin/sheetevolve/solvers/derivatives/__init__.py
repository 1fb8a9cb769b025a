"""Exact sparse derivatives, by CasADi. Importing a module of this package loads it."""
