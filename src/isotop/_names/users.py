"""Users' names on this machine."""

import pwd
from functools import lru_cache

from isotop._base.text import printable


@lru_cache(maxsize=256)
def user_name(uid: int) -> str:
    """The uid itself where it has none."""
    try:
        return printable(pwd.getpwuid(uid).pw_name)
    except (KeyError, OverflowError):
        return str(uid)
