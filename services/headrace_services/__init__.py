"""One subpackage per container. They are loaded by entry point and never import each other."""
