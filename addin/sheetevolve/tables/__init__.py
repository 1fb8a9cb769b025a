"""Finds tables of data in a sheet or a CSV file."""
