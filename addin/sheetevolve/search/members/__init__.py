"""The methods of the portfolio, one to a file."""
