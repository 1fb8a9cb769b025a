"""What helps to understand an answer: conflicts, the ranges of prices, and the statistics of a fit."""
