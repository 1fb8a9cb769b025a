"""Items into as few bins as can be."""
