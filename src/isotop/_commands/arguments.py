"""The command line. It imports nothing heavy, so --help and mistakes are answered at once."""

import argparse
import math
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from isotop import __version__, views
from isotop._base import progress
from isotop._base.errors import UsageError
from isotop._base.text import printable
from isotop._base.units import DEMO_CORES, DEMO_PROCESSES, DEMO_RATE, DEMO_SECONDS, RATES
from isotop._commands.options import CHOICES, HEADLESS, REPORT_CHOICES, SAVED_VIEW, Options
from isotop._display.options import CAMERA_LIMITS
from isotop.views._river.flags import FLAGS as RIVER_FLAGS

if TYPE_CHECKING:
    from isotop._commands.settings import Settings

_DEFAULT_TIME = 12.0
#: The demo begins six hours in, so this much more completes its first day.
_REST_OF_DEMO_DAY = 18 * 3600

_SERVICE = ("install_service", "uninstall_service")
_NEEDS_ONE_OF = {
    "processes": ("demo",),
    "demo_cores": ("demo",),
    "json": ("report", "digest", "check", "benchmark", "status"),
    "csv": ("report",),
    "since": ("report", "digest", "timelapse", "export"),
    "until": ("report", "digest", "timelapse", "export"),
    "instance": ("open",),
    "sort": ("report",),
    "top": ("report", "digest"),
    "match": ("report", "digest"),
    "by": ("report",),
    "every": ("report",),
    "wait": ("record",),
}
_EXCLUDES = {
    "json": ("csv",),
    "open": ("demo", "record", "status", *_SERVICE, "procfs", "canyon_reset", "canyon_backfill"),
    "export": ("report", "digest", "check", "benchmark"),
    "digest": ("csv",),
    "status": (*HEADLESS, *_SERVICE, "demo", "record", "canyon_reset", "at"),
    "demo": ("procfs", "record", *_SERVICE),
    "record": (*HEADLESS, *_SERVICE, "at"),
    "install_service": (*HEADLESS, "uninstall_service", "canyon_reset", "duration", "at"),
    "uninstall_service": (*HEADLESS, "canyon_reset", "at"),
}
#: Their values may begin with a minus, which argparse would take for a flag.
_SIGNED = ("--since", "--until", "--at", "--camera")
_IGNORES_SETTINGS = ("completion", "demo", "list_views", "status", "uninstall_service")
_NEEDS_SAVED_VIEW = (
    "record",
    "install_service",
    "report",
    "digest",
    "export",
    "canyon_reset",
    "canyon_backfill",
)

_EXAMPLES = """examples:
  isotop                              watch this machine's canyon (? lists the controls)
  isotop --demo --output canyon.png   a picture of a made-up machine
  isotop --install-service            keep recording with the window closed
  isotop --report --since yesterday   what used the CPU
  isotop --digest                     what happened in the last 24 hours
  isotop --open /var/log/atop         the canyon of atop's logs
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message.removeprefix('argument ')}; see isotop --help")


def parse(argv: Sequence[str] | None = None) -> Options:
    """Checked arguments, with every default filled in. Raises UsageError."""
    parser, argv = build_parser(), _with_signed_values(sys.argv[1:] if argv is None else argv)
    args, unknown = parser.parse_known_args(argv)
    if unknown:
        parser.error(_unknown_argument(unknown[0], args))
    _check_combinations(args)
    saved = _settings(parser, args)
    if saved.defaults:
        parser.set_defaults(**saved.defaults)
        args = parser.parse_args(argv)
    if args.procfs and args.sampler == "psutil":
        raise UsageError("--procfs and --sampler psutil do not combine; drop one")
    _choose_views(args)
    if args.time is None:
        whole_day = args.demo and (args.timelapse or args.digest) and args.view == SAVED_VIEW
        rate = args.canyon_rate or DEMO_RATE
        args.time = _REST_OF_DEMO_DAY / rate if whole_day else _DEFAULT_TIME
    args.height = args.height or round(args.width * 9 / 16)
    return Options(**vars(args), script_names=saved.script_names, naming=saved.naming)


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def build_parser(path_completions: tuple[object, object] = (None, None)) -> argparse.ArgumentParser:
    """`path_completions` are shtab's, for a file and for a directory."""
    parser = _Parser(
        prog="isotop",
        usage="%(prog)s [options]",
        description="This machine's history as a canyon: memory lifts mesas, CPU time cuts gorges.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"isotop {__version__}")
    parser.add_argument("--verbose", action="store_true", help="say more, and show tracebacks")
    parser.add_argument(
        "--completion", choices=("bash", "zsh"), help="print a completion script for this shell"
    )

    def completed(action: argparse.Action) -> None:
        file, directory = path_completions
        if action.type is _path:
            vars(action)["complete"] = directory if action.metavar == "DIR" else file
        elif action.type is _view_name:
            action.choices = views.names()

    meaning = "read this in place of isotop/config.toml"
    completed(parser.add_argument("--config", metavar="FILE", type=_path, help=meaning))

    def group(title: str) -> Callable[..., None]:
        arguments = parser.add_argument_group(title)

        def add(usage: str, meaning: str, kind: object = None, default: object = None) -> None:
            name, _, metavar = usage.partition(" ")
            if default is not None:
                meaning += f" (default {default})"
            if isinstance(kind, str):  # it undoes the switch of that name
                arguments.add_argument(name, action="store_false", dest=kind, help=meaning)
            elif not metavar and not kind:
                arguments.add_argument(name, action="store_true", help=meaning)
            elif callable(kind):
                completed(
                    arguments.add_argument(
                        name, metavar=metavar, type=kind, default=default, help=meaning
                    )
                )
            elif isinstance(kind, tuple):
                arguments.add_argument(name, choices=kind, default=default, help=meaning)

        return add

    add = group("views")
    add("--view NAME", f"the first view (default {SAVED_VIEW})", _view_name)
    add("--views A,B", "the views that Tab goes through (default all)", _playlist)
    add("--list-views", "print the views' names")

    add = group("display")
    add("--display", "auto: a window if there is a desktop", CHOICES["display"], "auto")
    add("--renderer", "auto: hardware OpenGL, else the CPU", CHOICES["renderer"], "auto")
    add("--fps N", "most frames a second", _number(1, 1000))
    add("--fullscreen", "start in full screen")
    add("--no-fullscreen", "start in a window, whatever the settings say", "fullscreen")
    add("--no-legend", "only the picture, as for a wallpaper")
    add("--legend", "show the legend, whatever the settings say", "no_legend")
    add("--camera YAW,PITCH,ZOOM", "for a picture, a time-lapse or the first view", _camera)
    add(
        "--duration S",
        "quit after S seconds; with an output, sample that long first",
        _number(0, 1e9),
    )

    add = group("output, with no display")
    add("--output FILE.png", "write a picture", _path)
    add("--width W", "its width in pixels", _whole(160, 7680), 1600)
    add("--height H", "its height (default 9/16 of the width)", _whole(90, 7680))
    add("--heightmap FILE.png", "write the model's heights as 16-bit grey", _path)
    add("--timelapse FILE", "write an animation: .gif, .webp, or .mp4 with ffmpeg", _path)
    add("--report", "print CPU time, memory and disk traffic by plot")
    add("--digest", "say what was unusual (default: in the last 24 hours)")
    add("--check", "measure the view's science; exit 1 if a check fails")
    add("--benchmark N", "time N frames, camera turning and model running", _whole(1, 1_000_000))
    add("--json", "print a report, a digest, the status, checks or a benchmark as JSON")
    add("--csv", "print a report as CSV")

    elsewhere = parser.add_argument_group("other machines")
    meaning = "look at an isotop directory or export, atop or pidstat logs, -, or a Prometheus URL"
    sources = elsewhere.add_argument(
        "--open", metavar="SOURCE", nargs="+", action="extend", type=_source, help=meaning
    )
    vars(sources)["complete"] = path_completions[0]
    meaning = "one machine of those in Prometheus (default all), or in the logs"
    elsewhere.add_argument("--instance", metavar="NAME", type=_text, help=meaning)
    meaning = "write the history, or a span of it, as one file; - for stdout"
    completed(elsewhere.add_argument("--export", metavar="FILE", type=_path, help=meaning))

    add = group("history (T is 2h, 3d, 14:00, yesterday or ISO 8601)")
    add("--since T", "start of a report, digest, time-lapse, export or Prometheus query", str)
    add("--until T", "its end", str)
    add("--at T", "show the land as it was", str)

    add = group("reports")
    add("--sort", "what to put first (default cpu)", REPORT_CHOICES["sort"])
    add("--top N", "only the first N rows of each period, or sentences", _whole(1, 1_000_000))
    add("--match TEXT", "only plots with this in their label, name or cgroup", _text)
    add("--by", "add plots up by application or by kind", REPORT_CHOICES["by"])
    add("--every T", "a row for each plot and period, as in 10min, 1h or 1d", _length)

    add = group("recording")
    add("--record", "record with no display")
    add("--status", "say whether anything is recording, and what is kept; exit 3 if nothing is")
    add("--wait", "with --record: if another isotop is recording, take over when it ends")
    add("--install-service", "record in the background from every login")
    add("--uninstall-service", "stop that, and keep the canyon")
    add("--sample-ms N", "milliseconds between samples", _whole(10, 3_600_000), 1000)
    add(
        "--save-interval S",
        "seconds between syncs to disk",
        _number(0.1, 86_400),
        300,
    )
    add("--procfs DIR", "read this in place of /proc", _path)
    add("--sampler", "psutil: sample as on macOS", ("auto", "psutil"), "auto")

    add = group("demo")
    add("--demo", "a made-up machine; nothing is saved")
    add("--time S", f"begin S seconds in (default {_DEFAULT_TIME:g})", _number(*DEMO_SECONDS))
    add("--processes N", "how many processes it has (default 192)", _whole(*DEMO_PROCESSES))
    add("--demo-cores X", "its mean CPU load (default 0.45)", _number(*DEMO_CORES))

    add = group("canyon")
    add(
        "--canyon-rate N",
        f"model seconds a second (default 1; demo {DEMO_RATE:g})",
        _number(*RATES),
    )
    add("--canyon-strata", "what the bands in the rock mean", CHOICES["canyon-strata"])
    add("--canyon-backfill", "on a new canyon, estimate this boot from running processes")
    add("--canyon-reset", "start fresh, keeping the old canyon as a dated copy")

    add = group("river")
    for name, (low, high, default, meaning) in RIVER_FLAGS.items():
        add(f"--river-{name} X", f"{meaning} (default {default:g})", _number(low, high))
    return parser


def _with_signed_values(argv: Sequence[str]) -> list[str]:
    words: list[str] = []
    for word in argv:
        if words and words[-1] in _SIGNED and re.match(r"- ?[\d.]", word):
            words[-1] += f"={word}"
        else:
            words.append(word)
    return words


def _settings(parser: argparse.ArgumentParser, args: argparse.Namespace) -> "Settings":
    from isotop._commands import settings

    def convert(key: str, text: str) -> object:
        try:
            return getattr(parser.parse_args([f"--{key}={text}"]), key.replace("-", "_"))
        except UsageError as error:
            raise UsageError(str(error).removeprefix("--")) from None

    ignored = any(getattr(args, name) for name in _IGNORES_SETTINGS)
    try:  # a file that was asked for by name is checked even then
        found = settings.load(args.config, convert) if args.config or not ignored else None
    except UsageError as error:
        if not args.wait:
            raise
        # Nobody sees the service fail, and it shows no name. The file may have forbidden scripts'.
        progress.say(f"{printable(str(error))} (recording without settings, or scripts' names)")
        return settings.Settings(script_names=False)
    return found if found and not ignored else settings.Settings()


def _number(low: float, high: float) -> Callable[[str], float]:
    def convert(text: str) -> float:
        try:
            value = float(re.sub(r",(?!\d{3}$)", ".", text))  # 1,500 could be either
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(
                f"give a number from {low:g} to {high:g}, not {text!r}"
            )
        return value

    return convert


def _whole(low: int, high: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        try:
            if low <= int(text) <= high:
                return int(text)
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"give a whole number from {low} to {high}, not {text!r}")

    return convert


def _camera(text: str) -> tuple[float, ...]:
    parts = text.split(",")
    if len(parts) > len(CAMERA_LIMITS):
        raise argparse.ArgumentTypeError(
            f"give up to three numbers, as in 135,30,1.5, not {text!r}"
        )
    numbers = []
    for (name, limits), part in zip(CAMERA_LIMITS.items(), parts, strict=False):
        try:
            numbers.append(_number(*limits)(part))
        except argparse.ArgumentTypeError as error:
            raise argparse.ArgumentTypeError(f"for the {name}, {error}") from None
    return tuple(numbers)


def _text(text: str) -> str:
    if not text:
        raise argparse.ArgumentTypeError("give some text, not an empty string")
    return text


def _length(text: str) -> str:
    from isotop._base import times

    times.length("--every", text)
    return text


def _path(text: str) -> Path:
    try:
        if text:
            return Path(text).expanduser()
    except RuntimeError:  # ~nobody is an ordinary name
        return Path(text)
    raise argparse.ArgumentTypeError("give a path, not an empty string")


def _source(text: str) -> str:
    return str(_path(text)) if text[:1] in ("", "~") else text


def _view_name(text: str) -> str:
    if text not in views.names():
        raise argparse.ArgumentTypeError(
            f"no view {text!r}; choose from {', '.join(views.names())}"
        )
    return text


def _playlist(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_view_name(name.strip()) for name in text.split(",")))


def _unknown_argument(text: str, args: argparse.Namespace) -> str:
    import difflib

    if not text.startswith("-") and (args.since or args.until or args.at or args.every):
        return f'unknown argument {text!r}; put quotes round a time with spaces, as in "90 min"'
    flags = [flag(name) for name in vars(args)]
    close = difflib.get_close_matches(text.partition("=")[0], flags, n=1, cutoff=0.7)
    return f"unknown argument {text!r}" + (f"; did you mean {close[0]}?" if close else "")


def _given(args: argparse.Namespace, name: str) -> bool:
    value = getattr(args, name)
    return value is not None and value is not False


def _check_combinations(args: argparse.Namespace) -> None:
    asks_a_server = any("://" in source for source in args.open or ())
    for name, partners in _NEEDS_ONE_OF.items():
        if asks_a_server and name in ("since", "until"):
            continue
        if _given(args, name) and not any(_given(args, partner) for partner in partners):
            raise UsageError(
                f"{flag(name)} does nothing alone; add {' or '.join(map(flag, partners))}"
            )
    for name, rivals in _EXCLUDES.items():
        for rival in rivals:
            if _given(args, name) and _given(args, rival):
                raise UsageError(f"{flag(name)} and {flag(rival)} do not combine; drop one")


def _choose_views(args: argparse.Namespace) -> None:
    args.views = args.views or views.names()
    args.view = args.view or args.views[0]
    if args.view not in args.views:
        raise UsageError(f"--view {args.view} is not in --views; add it there")
    for name in _NEEDS_SAVED_VIEW:
        if _given(args, name) and SAVED_VIEW not in args.views:
            raise UsageError(f"{flag(name)} needs the {SAVED_VIEW}; add it to --views")
    for name in ("at", "timelapse"):
        if _given(args, name) and args.view != SAVED_VIEW:
            raise UsageError(
                f"the {args.view} keeps no history for {flag(name)}; use --view {SAVED_VIEW}"
            )
