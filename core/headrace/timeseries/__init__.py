"""What the writer, the reader and the workers know of PostgreSQL in common."""
