"""What an adapter or a writer implements, and what it is given."""
