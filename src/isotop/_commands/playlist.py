"""Which views a run has, the canyon's own flags, and --list-views."""

from argparse import ArgumentTypeError

from isotop._base.errors import UsageError
from isotop._base.flags import Heading, flag, number
from isotop._base.units import DEMO_RATE, RATES
from isotop.views import names

#: The one view that has a history, and is saved.
SAVED_VIEW = "canyon"


def _view(text: str) -> str:
    if text not in names():
        raise ArgumentTypeError(f"no view {text!r}; choose from {', '.join(names())}")
    return text


def _views(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_view(name.strip()) for name in text.split(",")))


def _check_view(options: "Flags") -> None:
    if options.view not in options.views:
        raise UsageError(f"--view {options.view} is not in --views; add it there")


class Flags:
    HEADING = Heading.VIEWS
    view: str = flag(
        f"the first view (default {SAVED_VIEW})",
        "NAME",
        _view,
        names(),
        default=lambda options: options.views[0],
        check=_check_view,
    )
    views: tuple[str, ...] = flag(
        "the views that Tab goes through (default all)", "A,B", _views, default=names()
    )
    list_views: bool = flag("print the views' names", ignores_settings=True)


class CanyonFlags:
    HEADING = Heading.CANYON
    canyon_rate: float | None = flag(
        f"model seconds a second (default 1; demo {DEMO_RATE:g})",
        "N",
        number(*RATES),
        passed_to_service=True,
    )
    canyon_strata: str | None = flag(
        "what the bands in the rock mean", choices=("decorative", "history"), in_settings=True
    )
    canyon_relax: str | None = flag(
        "how lifted land subsides (default exponential)",
        choices=("exponential", "creep"),
        excludes="fit",
        in_settings=True,
        passed_to_service=True,
    )
    canyon_backfill: bool = flag(
        "on a new canyon, estimate this boot from running processes",
        canyon="listed",
        passed_to_service=True,
    )
    canyon_reset: bool = flag(
        "start fresh, keeping the old canyon as a dated copy", canyon="listed"
    )


def run(options: Flags) -> None:
    print(*names(), sep="\n")
