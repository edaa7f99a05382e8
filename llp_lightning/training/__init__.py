"""From a corpus to a classifier. Start reading at ``recipes.py``.

A recipe is a short function that calls stages. A stage takes the values that it needs, and returns a value. It sees
constraints and weak signals, and never asks which of the user's files they came from.
"""
