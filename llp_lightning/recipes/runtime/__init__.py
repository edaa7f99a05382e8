"""Lightning, as the recipes use it: Trainers, loggers and processes."""
