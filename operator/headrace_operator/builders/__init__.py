"""Pure functions from a resource to the objects and status that it should have."""
