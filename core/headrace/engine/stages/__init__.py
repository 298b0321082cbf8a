"""The steps of a pipeline, one per file."""
