"""Calculation that is not ours: IronCalc, and a workbook that is open in Excel."""
