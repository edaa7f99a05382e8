"""Encoders, heads, the forward pass that joins them, and the folder and the export that store it."""
