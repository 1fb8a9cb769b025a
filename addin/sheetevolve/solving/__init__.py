"""The stages of a run, from a workbook and its model to a confirmed answer. pipeline.py strings them together."""
