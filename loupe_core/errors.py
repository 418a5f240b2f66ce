"""The one exception that is meant for users."""


class LoupeError(ValueError):
    """Something that the user can fix. The message is one line that names the cause and the remedy."""


def check_unicode(text: str) -> None:
    """Python keeps bytes of an argument that are not UTF-8 as lone surrogates, which no query can take."""
    try:
        text.encode()
    except UnicodeEncodeError:
        raise LoupeError(f"{text!a:.200} is not valid UTF-8: check the encoding of your terminal or script.") from None
