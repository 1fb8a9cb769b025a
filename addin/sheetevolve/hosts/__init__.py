"""Runs on a file or on an open workbook, and their results."""
