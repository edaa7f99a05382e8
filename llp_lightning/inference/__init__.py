"""Answers from a trained model: labels, shares and audits. Nothing here imports Lightning."""
