"""The table of shares, by group or by period: counting it, and showing it in a workbook or a page."""
