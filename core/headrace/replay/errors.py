"""What a request to replay can be told."""


class CannotReplay(Exception):
    """The request itself is at fault, and nothing was sent."""
