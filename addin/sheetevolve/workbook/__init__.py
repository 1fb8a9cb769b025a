"""Workbook files: addresses, values, the frozen snapshot, reading and patching."""
