"""The one error that users are meant to see."""


class InputError(ValueError):
    """A file, setting or request that cannot be used. The message names the cause and the remedy."""
