"""A graph as a list of instructions, and the kernel that runs them on many candidates at once."""
