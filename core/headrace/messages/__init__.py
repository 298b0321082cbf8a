"""What a message is, and how it is addressed and read. Imports nothing else of ours."""
