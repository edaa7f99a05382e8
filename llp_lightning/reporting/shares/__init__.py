"""A table of shares, and its page and workbook."""
