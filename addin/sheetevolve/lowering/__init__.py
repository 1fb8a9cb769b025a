"""Excel's rules: formulas become graph nodes, or plain values where all that they read is constant."""
