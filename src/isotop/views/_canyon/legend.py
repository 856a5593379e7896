"""The canyon's legend and colour key."""

from isotop._base import times
from isotop._base.text import cpu_time, duration
from isotop._base.units import QUANTUM_NS
from isotop._insight.span_history import SpanHistory
from isotop._names.naming import Naming
from isotop._record.gaps import CLOCK_CHANGE, RESET
from isotop._record.usage import Gap
from isotop._scene import KIND_COLOURS, Colour
from isotop.views._canyon.plots import PlotBook
from isotop.views._canyon.state import Tally

MAPPING = (
    "uplift = memory at plot",
    "rain = CPU, 1 droplet / 10 ms",
    "sediment = kind of rain",
    "lakes = pits",
)
_MOST_RATES = 3
_YOUNG_SECONDS = 2 * 3600


def key(book: PlotBook) -> tuple[tuple[str, Colour], ...]:
    """Where colour goes by plot, it leaves out what has not rained."""
    hues = book.hues
    used = {entry.hue for entry in book.entries.values() if entry.account.cpu_ns}
    names = hues.names().items()
    return tuple(
        (name, KIND_COLOURS[hue]) for hue, name in names if hue in used or not hues.by_label
    )


def fitted_span(history: SpanHistory) -> tuple[str, ...]:
    when = f"fitted to {times.brief_span(*history.span, history.pieces[-1].header.grain)}"
    return (when, f"only {history.selection.quoted()}") if history.selection.match else (when,)


def fitted_amount(seconds: float, book: PlotBook) -> str:
    cpu_ns = sum(entry.account.cpu_ns for entry in book.entries.values())
    return f"{cpu_time(cpu_ns)} in {duration(round(seconds, 3), tenths=True)}"


def fitted_mapping(book: PlotBook) -> tuple[str, ...]:
    sediment = "sediment = whose rain" if book.hues.by_label else MAPPING[2]
    return "mesas = peak memory", "gorges = CPU time", sediment, MAPPING[3]


def headline(rate: float, model_seconds: float, book: PlotBook) -> tuple[str, ...]:
    droplets = book.droplets
    return (
        f"{'age' if rate == 1 else f'x{rate:g}'} {duration(model_seconds)}",
        f"{droplets:,} droplets = {droplets * QUANTUM_NS // 10**9:,} CPU-s",
    )


def factors(climate: float, memory_scale: float) -> tuple[str, ...]:
    named = {"climate": climate, "memory": memory_scale}
    return tuple(f"{name} x{by:.2g}" for name, by in named.items() if abs(by - 1) > 0.05)


def choices(creeps: bool, book: PlotBook, naming: Naming) -> tuple[str, ...]:
    """How the user has changed the geology."""
    rated = (entry for entry in book.entries.values() if entry.account.rate != 1)
    own = sorted({f"{naming.label(entry.plot)} x{entry.account.rate:g}" for entry in rated})
    if len(own) > _MOST_RATES:
        own[_MOST_RATES - 1 :] = [f"{len(own) - _MOST_RATES + 1} more"]
    return ("subsides by creep",) * creeps + (f"own rate: {', '.join(own)}",) * bool(own)


def caveats(
    rate: float, model_seconds: float, estimated_land: float, tally: Tally, book: PlotBook
) -> tuple[str, ...]:
    """`rate` is 0 once the history has ended."""
    phrases = []
    if estimated_land >= 0.005:
        phrases.append(f"land {estimated_land:.0%} estimated")
    elif model_seconds < _YOUNG_SECONDS and 0 < rate < 30:
        phrases.append("land takes hours: leave it running, or see --record")
    estimated = sum(entry.estimated_ns for entry in book.entries.values())
    whole = sum(entry.account.cpu_ns for entry in book.entries.values())
    if estimated and estimated >= 0.005 * whole:
        phrases.append(f"{estimated / whole:.0%} of rain estimated")
    if tally.unreadable == 1:
        phrases.append("1 unreadable process does not rain")
    elif tally.unreadable:
        phrases.append(f"{tally.unreadable:,} unreadable processes do not rain")
    if tally.hidden:
        phrases.append("other users' processes are hidden")
    if tally.gaps:
        phrases.append(_last_gap(tally.gaps[-1]))
    if backlog := book.ledger.backlog:  # last, because it comes and goes
        phrases.append(f"backlog {backlog:,}")
    return tuple(phrases)


def _last_gap(gap: Gap) -> str:
    if gap.reason == RESET:
        return "last gap: reset"
    length = duration(abs(gap.end - gap.start))
    if gap.reason == CLOCK_CHANGE:
        return f"last gap: clock set {'back' if gap.end < gap.start else 'forward'} {length}"
    return f"last gap {length} ({gap.reason})"
