"""The ways to calculate a model for many candidates: on the mirror, by recalculation, or in Excel."""
