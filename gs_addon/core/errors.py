"""The error that users see as a message rather than a traceback."""


class SplatError(Exception):
    """Something that the user can mend. The text names what went wrong, and where."""
