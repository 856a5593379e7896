"""What a run cost, for stderr."""

from isotop._base import progress
from isotop._base.text import columns, duration, size
from isotop._base.times import Span
from isotop._exchange.from_run import Run
from isotop._exchange.opened import Opened
from isotop._insight.history import HistoryReader
from isotop._insight.selection import LabelledTotal, Selection
from isotop._names.naming import Naming

_PROGRAMS = 8
_WIDEST_LABEL = 36
_NOTABLE_BYTES = 1 << 20
#: Counters are cut down to ticks, so this much may seem to be missing.
_ROUNDING_NS = 5e7
#: Programs that mostly ask a daemon to do their work, and what that is called.
_DAEMONS = {
    **dict.fromkeys(("docker", "docker-compose", "docker-buildx"), "Docker's daemon"),
    **dict.fromkeys(("gradle", "gradlew"), "Gradle's daemon"),
    **dict.fromkeys(("bazel", "bazelisk"), "Bazel's server"),
    **dict.fromkeys(("nix", "nix-build", "nix-shell"), "nix-daemon"),
    **dict.fromkeys(("psql", "pg_restore", "mysql", "mariadb"), "the database server"),
    **dict.fromkeys(("systemctl", "systemd-run"), "systemd"),
    **{name: f"{name}'s server" for name in ("sccache", "distcc", "mvnd", "buck2", "ollama")},
}


def tell(run: Run, opened: Opened, naming: Naming) -> None:
    command = opened.origin.command
    assert command
    totals = HistoryReader(opened.recorder.chronicle).excerpt(*Span()).plots
    status, seconds, cpu_seconds, peak_bytes = command
    ending = "was measured for" if status is None else f"ended with status {status} after"
    cost = [f"{cpu_seconds:,.2f} CPU-s", f"{cpu_seconds / max(seconds, 1e-3):.2f} cores"]
    cost.append(f"peak memory {size(peak_bytes)}" if peak_bytes else "too brief for its memory")
    if known := [total for total in totals if total.traffic is not None]:
        cost.append(f"{size(sum(total.read_bytes or 0 for total in known))} read")
        cost.append(f"{size(sum(total.written_bytes or 0 for total in known))} written")
    lines = [
        f"{opened.origin.machine} {ending} {_time(seconds)}",
        ", ".join(cost),
        *_table(Selection(naming=naming).rows(totals), run, naming, seconds),
        *_notes(run, naming, seconds, sum(total.estimated_ns for total in totals), status),
    ]
    progress.say("\n  ".join(lines))


def _table(rows: list[LabelledTotal], run: Run, naming: Naming, seconds: float) -> list[str]:
    """The busiest and the largest, in the order in which they began."""
    largest = max(rows, key=lambda row: row.total.memory_bytes, default=None)
    busy = [row for row in rows if row.total.cpu_ns * 200 >= max(run.cpu_ns, 1) and row != largest]
    chosen = [*busy[: _PROGRAMS - 1], *filter(None, [largest])]
    cells = []
    for label, total in chosen:
        times = [when for plot, when in run.seen.items() if naming.shown(plot) == total.plot]
        first, last = min(times, default=(0.0,))[0], max((end for _, end in times), default=seconds)
        row = (
            label if len(label) <= _WIDEST_LABEL else label[: _WIDEST_LABEL - 3] + "...",
            f"{total.cpu_ns / 1e9:,.2f}",
            f"{total.cpu_ns / max(run.cpu_ns, 1):.0%}",
            size(total.memory_bytes) if total.memory_bytes else "-",
            f"{_time(min(first, seconds))} to {_time(min(last, seconds))}",
        )
        cells.append((first, last, row))
    table = [
        ("PROGRAM", "CPU-S", "SHARE", "PEAK MEMORY", "RAN"),
        *(row for *_, row in sorted(cells)),
    ]
    widths = [max(map(columns, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join(
            [name + " " * (widths[0] - columns(name)), *map(str.rjust, amounts, widths[1:]), ran]
        )
        for name, *amounts, ran in table
        if cells
    ]


def _notes(
    run: Run, naming: Naming, seconds: float, estimated_ns: int, status: int | None
) -> list[str]:
    notes = []
    if len(run.seen) > 1 and estimated_ns >= run.cpu_ns / 20 > 0:
        share = estimated_ns / run.cpu_ns
        notes.append(f"{share:.0%} was used between samples, and is shared out by estimate.")
    if run.exits.unreaped_ns > max(run.cpu_ns / 100, _ROUNDING_NS):
        notes.append("Some processes were never waited for, so their last CPU time is missing.")
    if run.cancelled_bytes >= _NOTABLE_BYTES:
        notes.append(
            f"It wrote {size(run.cancelled_bytes)} more, "
            "but deleted or overwrote as much that had not reached the disk."
        )
    if status is not None and (left := len(run.alive)):
        who = f"{left} processes are" if left > 1 else "1 process is"
        notes.append(f"{who} still running, and counted only so far.")
    if run.cpu_ns < seconds * 0.5e9 and run.others_ns > max(run.cpu_ns, seconds * 0.3e9, 0.5e9):
        outside = f"Meanwhile the rest of the machine used {run.others_ns / 1e9:,.1f} CPU-s"
        shown = (naming.label(plot) for plot in run.seen if plot == naming.shown(plot))
        names = {word for label in shown for word in label.replace(":", " ").split()}
        if clients := sorted(names & _DAEMONS.keys()):
            daemon = _DAEMONS[clients[0]]
            notes.append(
                f"{outside}. {clients[0]} leaves its work to {daemon}, which is not counted."
            )
        elif run.cpu_ns < seconds * 0.1e9:
            notes.append(f"{outside}. If it was waiting for a daemon, that work is not counted.")
    return notes


def _time(seconds: float) -> str:
    return f"{seconds:.{2 if seconds < 10 else 1}f} s" if seconds < 100 else duration(seconds)
