"""What the window does, without Qt: on a file, or on a workbook that is open in Excel."""
