"""Formula text to syntax tree and back; what names stand for, and which cells a formula reads."""
