"""All the commands' flags as one object, and what follows from several of them."""

from pathlib import Path
from typing import TYPE_CHECKING

from isotop._base.flags import Flag, Heading, a_path, flag
from isotop._commands import (
    against,
    completion,
    fitting,
    headless,
    moments,
    opening,
    playlist,
    record,
    report,
    run,
    sampling,
    service,
    status,
)
from isotop._display.options import DisplayOptions
from isotop._names.naming import Naming
from isotop.views._river.flags import RiverFlags

if TYPE_CHECKING:
    from isotop._exchange.opened import Opened


class _General:
    HEADING = Heading.GENERAL
    verbose: bool = flag("say more, and show tracebacks")
    config: Path | None = flag("read this in place of isotop/config.toml", "FILE", a_path)


class Options(
    _General,
    completion.Flags,
    playlist.Flags,
    DisplayOptions,
    run.Flags,
    headless.Flags,
    report.Flags,
    moments.Flags,
    fitting.Flags,
    against.Flags,
    opening.Flags,
    record.Flags,
    status.Flags,
    service.Flags,
    sampling.Flags,
    sampling.DemoFlags,
    playlist.CanyonFlags,
    RiverFlags,
):
    """The parsed flags, with every default filled in."""

    #: These come only from the settings file.
    script_names: bool
    naming: Naming
    #: What --open names once it has been read, or a run once it has ended.
    opened: "Opened | None" = None
    #: The same for --against, if that names a history.
    opened_before: "Opened | None" = None
    #: The words after `--`, if it was given.
    command: list[str] | None = None
    #: Whether --display was typed. A run opens none otherwise.
    wants_display: bool = False

    def __init__(self, **values: object) -> None:
        vars(self).update(values)

    def replace(self, **changes: object) -> "Options":
        return Options(**vars(self) | changes)

    def given(self, *names: str) -> list[str]:
        """Which of these flags, or of the flags for these kinds of output, have a value."""
        found = (each for name in names for each in FLAGS if name in (each, FLAGS[each].output))
        return [
            name for name in found if (value := vars(self)[name]) is not None and value is not False
        ]

    @property
    def asks(self) -> bool:
        """Whether some output needs only the history."""
        return bool(self.given("of_history"))

    @property
    def shows(self) -> bool:
        """Whether some output needs the view itself."""
        return bool(self.given("of_view"))

    @property
    def headless(self) -> bool:
        return self.asks or self.shows

    @property
    def only_reads(self) -> bool:
        """Whether a headless run adds nothing to what is recorded."""
        samples = self.duration is not None and not (self.open or self.opened)
        return self.headless and not samples and not self.benchmark

    @property
    def only_reports(self) -> bool:
        changes_land = self.demo or self.canyon_backfill or self.canyon_reset
        return self.asks and self.only_reads and not (self.shows or changes_land)

    def for_view(self, name: str) -> dict[str, object]:
        """The flags given for a view, without its name: --river-m is `m`."""
        flags = {
            key.removeprefix(f"{name}_"): value
            for key, value in vars(self).items()
            if key.startswith(f"{name}_") and value is not None and not isinstance(value, bool)
        }
        if name == playlist.SAVED_VIEW:
            flags["naming"] = self.naming
        return {"demo": self.demo, **flags}


def flags_of(group: type) -> dict[str, Flag]:
    return {name: each for name, each in vars(group).items() if isinstance(each, Flag)}


FLAGS = {name: each for group in Options.__bases__ for name, each in flags_of(group).items()}
