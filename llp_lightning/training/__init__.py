"""The learner: one line of stages from a corpus to a classifier. Start reading at ``recipes.py``.

A stage is a function of a ``Run``, and has a file of its own. It sees constraints and signals, and never asks which
of the user's files they came from.
"""
