"""The one forward pass, and the folder that stores it."""
