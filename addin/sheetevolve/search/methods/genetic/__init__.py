"""The generational algorithms: GeneHunter's, and NSGA-II."""
