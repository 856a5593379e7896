"""The flags that say what is sampled: this machine, or the demo's made-up one."""

from pathlib import Path
from typing import TYPE_CHECKING

from isotop._base.errors import UsageError
from isotop._base.flags import Heading, a_path, flag, number, whole
from isotop._base.units import DEMO_CORES, DEMO_PROCESSES, DEMO_RATE, DEMO_SECONDS
from isotop._commands.playlist import SAVED_VIEW

if TYPE_CHECKING:
    from isotop._commands.options import Options

_DEFAULT_TIME = 12.0
#: The demo begins six hours in, so this much more completes its first day.
_REST_OF_DEMO_DAY = 18 * 3600


def _check_procfs(options: "Flags") -> None:
    if options.sampler == "psutil":
        raise UsageError("--procfs and --sampler psutil do not combine; drop one")


def _default_time(options: "Options") -> float:
    if options.demo and (options.timelapse or options.digest) and options.view == SAVED_VIEW:
        return _REST_OF_DEMO_DAY / (options.canyon_rate or DEMO_RATE)
    return _DEFAULT_TIME


class Flags:
    HEADING = Heading.RECORDING
    sample_ms: int = flag(
        "milliseconds between samples",
        "N",
        whole(10, 3_600_000),
        default=1000,
        in_settings=True,
        passed_to_service=True,
    )
    save_interval: float = flag(
        "seconds between syncs to disk",
        "S",
        number(0.1, 86_400),
        default=300,
        in_settings=True,
        passed_to_service=True,
    )
    procfs: Path | None = flag(
        "read this in place of /proc", "DIR", a_path, check=_check_procfs, passed_to_service=True
    )
    sampler: str = flag(
        "psutil: sample as on macOS",
        choices=("auto", "psutil"),
        default="auto",
        passed_to_service=True,
    )


class DemoFlags:
    HEADING = Heading.DEMO
    demo: bool = flag(
        "a made-up machine; nothing is saved",
        excludes="procfs record install_service uninstall_service",
        ignores_settings=True,
    )
    time: float = flag(
        f"begin S seconds in (default {_DEFAULT_TIME:g})",
        "S",
        number(*DEMO_SECONDS),
        default=_default_time,
    )
    processes: int | None = flag(
        "how many processes it has (default 192)", "N", whole(*DEMO_PROCESSES), needs="demo"
    )
    demo_cores: float | None = flag(
        "its mean CPU load (default 0.45)", "X", number(*DEMO_CORES), needs="demo"
    )
