"""The one error that is meant for users."""


class InputError(ValueError):
    """The data or the request cannot be used. The message names the place and the remedy.

    It may quote a patient's id or a cell, so show it to the user and never log it.
    """
