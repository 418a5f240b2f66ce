"""The one exception that is meant for users."""


class LoupeError(ValueError):
    """Something that the user can put right. The message is one line that names the cause and the remedy."""
