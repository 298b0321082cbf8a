"""What workers say about themselves. Reports may be lost without losing data."""
