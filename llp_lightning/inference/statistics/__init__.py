"""What a model keeps of its training texts, to estimate new groups' shares and to notice unlike texts."""
