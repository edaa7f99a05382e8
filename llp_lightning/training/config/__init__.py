"""From flags, config files and Python arguments to a run.

All three make a ``Request``. The parser checks it against the classes' constructors, and gives one typed ``Config``.
Only ``files`` and ``request`` do without torch.
"""
