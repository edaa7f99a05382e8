"""From options, config files and overrides to a run. Only ``parser`` imports torch."""
