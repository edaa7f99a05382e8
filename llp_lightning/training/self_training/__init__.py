"""Rounds in which a selector filters pseudo-labels, and a classifier that learns from the rest gives the next ones."""
