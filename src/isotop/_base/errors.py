"""Failures that are told to the user in one line."""


class Failure(Exception):
    """The message names the cause and the cure."""

    exit_status = 1


class UsageError(Failure):
    exit_status = 2


class Unreadable(Failure):
    """History cannot be read now, so no figure may be given. Trying again later may work."""


class Newer(Failure):
    """A file is undamaged, but from a later isotop, and must be left as it is."""


def cause_of(error: BaseException) -> str:
    """The first line of an error, without errno or class name."""
    while isinstance(error, ImportError) and error.__cause__:  # numpy's own is a page of advice
        error = error.__cause__
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
