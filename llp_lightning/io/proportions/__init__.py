"""From a table of numbers to each group's counts: every reading is tried, and the sums confirm one."""
