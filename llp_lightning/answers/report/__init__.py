"""What a person reads to judge a model: its findings, and ``report.html``."""
