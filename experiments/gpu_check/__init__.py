"""What only a GPU can show, as one command, and the bundle that lets it run without a network."""
