"""Write the tables of `docs/results.md` from the files in `experiments/results`."""
