"""Reads users' tables into checked records, and writes tables. Nothing here imports torch."""
