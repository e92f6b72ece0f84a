"""The error for a user's mistake, as opposed to a fault in hingefit."""


class InputError(ValueError):
    """Bad data, a bad parameter or a bad file. The message names the cause and, where there is one, the cure."""
