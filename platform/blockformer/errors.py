"""The one error that users are meant to see."""


class InputError(ValueError):
    """A file, setting or request that cannot be used. The message names the cause and the remedy."""


def reason(error: Exception) -> str:
    """An error as a table's note. One that was not meant for users is named by its kind."""
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
