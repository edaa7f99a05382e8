"""Lightning, as the stages use it: Trainers, loggers and processes."""
