"""The command line's options, checked, and with every default filled in."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from isotop._display.options import DisplayOptions

if TYPE_CHECKING:
    from isotop._exchange.opened import Opened
    from isotop._names.naming import Naming

#: The view that is a record, and is saved.
SAVED_VIEW = "canyon"
#: The flags that ask for output in place of a display.
HEADLESS = ("output", "heightmap", "report", "digest", "export", "timelapse", "check", "benchmark")
#: Those of them that only ask the record.
QUESTIONS = ("report", "digest", "export")
#: What the flags that take one of a few words accept.
CHOICES = {
    "display": ("auto", "window", "terminal"),
    "renderer": ("auto", "gpu", "cpu"),
    "canyon-strata": ("decorative", "history"),
}
REPORT_CHOICES = {"sort": ("cpu", "memory", "disk"), "by": ("plot", "app", "kind")}


class Options(NamedTuple):
    """Each is named after its flag."""

    verbose: bool
    config: Path | None
    view: str
    views: tuple[str, ...]
    list_views: bool
    completion: str | None

    display: str
    renderer: str
    fps: float | None
    fullscreen: bool
    no_legend: bool
    camera: tuple[float, ...] | None
    duration: float | None

    output: Path | None
    width: int
    height: int
    heightmap: Path | None
    timelapse: Path | None
    report: bool
    digest: bool
    check: bool
    benchmark: int | None
    json: bool
    csv: bool

    open: list[str] | None
    instance: str | None
    export: Path | None

    since: str | None
    until: str | None
    at: str | None

    sort: str | None
    top: int | None
    match: str | None
    by: str | None
    every: str | None

    record: bool
    status: bool
    wait: bool
    install_service: bool
    uninstall_service: bool
    sample_ms: int
    save_interval: float
    procfs: Path | None
    sampler: str

    demo: bool
    time: float
    processes: int | None
    demo_cores: float | None

    canyon_rate: float | None
    canyon_strata: str | None
    canyon_backfill: bool
    canyon_reset: bool

    river_m: float | None
    river_n: float | None
    river_k: float | None
    river_uplift: float | None
    river_drop: float | None

    #: These come only from the settings file.
    script_names: bool
    naming: "Naming"
    #: What --open names, once it has been read.
    opened: "Opened | None" = None

    @property
    def headless(self) -> bool:
        return any(getattr(self, name) for name in HEADLESS)

    @property
    def asks(self) -> bool:
        return any(getattr(self, name) for name in QUESTIONS)

    @property
    def shows(self) -> bool:
        """Whether a headless run needs the view itself, and not only the ledger."""
        return any(getattr(self, name) for name in HEADLESS if name not in QUESTIONS)

    @property
    def only_reads(self) -> bool:
        """Whether a headless run adds nothing to what is recorded."""
        samples = self.duration is not None and not self.open
        return self.headless and not samples and not self.benchmark

    @property
    def only_reports(self) -> bool:
        changes_land = self.demo or self.canyon_backfill or self.canyon_reset
        return self.asks and self.only_reads and not (self.shows or changes_land)

    @property
    def has_span(self) -> bool:
        return any(text is not None for text in (self.since, self.until, self.at))

    def for_display(self) -> DisplayOptions:
        legend = not self.no_legend
        txn = (self.display, self.renderer, self.fps, self.fullscreen, legend)
        return DisplayOptions(*txn, self.width, self.height, self.duration, self.camera or ())

    def for_view(self, name: str) -> dict[str, object]:
        """The flags given for a view, without its name: --river-m is `m`."""
        flags = {
            key.removeprefix(f"{name}_"): value
            for key, value in self._asdict().items()
            if key.startswith(f"{name}_") and value is not None and not isinstance(value, bool)
        }
        if name == SAVED_VIEW:
            flags["naming"] = self.naming
        return {"demo": self.demo, **flags}
