"""A model as mathematics, between the compiler and the search. It knows nothing of cells."""
