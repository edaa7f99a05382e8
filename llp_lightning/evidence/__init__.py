"""What a user knows about the texts, as constraints and signals. Nothing here imports torch."""
