"""Audits: draw texts for a person to label, read the filled sheet, and score a model on it."""
