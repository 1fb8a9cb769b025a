"""Numbers as a graph of primitives, and what can be proved from it. It knows nothing of cells."""
