"""Differential evolution, with local search."""
