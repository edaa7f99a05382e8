"""From vectors to logits: the head, and its fit to bags. Nothing here imports Lightning or transformers."""
