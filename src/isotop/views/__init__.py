"""The view registry. Importing it loads neither numba nor numpy."""

from importlib import import_module
from typing import TYPE_CHECKING

from isotop._base import checked

if TYPE_CHECKING:
    from isotop.views._protocol import View

__all__ = ["create", "names"]

_REGISTRY = {"canyon": "isotop.views.canyon:Canyon", "river": "isotop.views.river:River"}


def names() -> tuple[str, ...]:
    return tuple(_REGISTRY)


def create(name: str, **options: object) -> "View":
    """A new view. Its options are its flags: --canyon-rate is `rate`. All views take `demo`."""
    module, _, attribute = _REGISTRY[checked.choice("name", name, _REGISTRY)].partition(":")
    view: View = getattr(import_module(module), attribute)(**options)
    return view
