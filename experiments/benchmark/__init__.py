"""Speed against peers, and accuracy against baselines. Run it as ``python -m experiments.benchmark``."""
