"""Many fits in a row: grids over seeds, and sweeps. Only the worker process imports Lightning."""
