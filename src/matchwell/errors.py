"""The error that users can act on, as opposed to a fault in matchwell."""


class InputError(ValueError):
    """Bad input. The message names the cause and the fix; the command line exits with 2."""
