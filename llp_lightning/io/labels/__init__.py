"""A person's labels, in a column of their own, in a column for each class, or as corrections."""
