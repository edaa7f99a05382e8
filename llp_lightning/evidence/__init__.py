"""What a user knows about the texts, as constraints and opinions. Nothing here imports torch."""
