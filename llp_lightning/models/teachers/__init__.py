"""Models that label a sample of the texts: an entailment model that runs here, or a language model on a server."""
