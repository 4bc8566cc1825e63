"""The largest table that ppdm takes. Below these, time and memory grow with the job alone."""

MAX_COLUMNS = 25_000
"""In any table. A spreadsheet has at most 16,384, and a human has about 20,000 genes."""

MAX_CELLS = 500_000_000
MAX_BYTES = 4_000_000_000
"""In a table that is held in memory whole, once it is decompressed."""

MAX_SHEET_CELLS = 100_000_000
"""In the rectangle that a sheet's cells span, all of which the workbook reader makes room for."""
