"""What a run leaves behind: the written workbook, the sheets that we add, and the words for a result."""
