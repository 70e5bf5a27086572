"""The error that reaches users without a traceback."""


class UserError(Exception):
    """A fault in the input or the cluster. The message names place, cause and fix."""
