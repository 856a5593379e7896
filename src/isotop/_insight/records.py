"""Rows and findings as programs get them: from Python, and under the same names in JSON."""

from collections.abc import Mapping
from typing import NamedTuple

from isotop._base.text import printable
from isotop._insight.digest.finding import PlotFinding
from isotop._insight.selection import LabelledTotal
from isotop._names.naming import Naming


class Row(NamedTuple):
    """What one plot, or one group of plots, used between two Unix times."""

    label: str
    name: str
    cgroup: str
    kind: str
    #: None for a group, which has no one cell.
    cell: tuple[int, int] | None
    cpu_seconds: float
    estimated_cpu_seconds: float
    memory_bytes: int
    #: None where they cannot be read.
    read_bytes: int | None
    written_bytes: int | None
    start: float
    end: float
    #: Each is None where it is unknown.
    wait_seconds: float | None = None
    swap_bytes: int | None = None
    launches: int | None = None


#: These come after a series' `start` and `end`, which were released before them.
LATER_FIELDS = Row._fields[Row._fields.index("end") + 1 :]


class MachineTotal(NamedTuple):
    """Each is None where it is unknown."""

    cores: int | None
    cpu_stalled_seconds: float | None
    memory_stalled_seconds: float | None
    disk_stalled_seconds: float | None
    swap_bytes: int | None
    network_in_bytes: int | None
    network_out_bytes: int | None


class Finding(NamedTuple):
    """One sentence of a digest."""

    kind: str
    label: str
    #: None where the victim of a kill is not known.
    name: str | None
    cgroup: str | None
    start: float
    end: float
    amount: float
    unit: str
    text: str
    #: Of a strain: "cpu", "memory" or "disk", and the label of whoever paid for it.
    resource: str | None = None
    victim: str | None = None


def row_of(labelled: LabelledTotal, grouped: bool, start: float, end: float) -> Row:
    label, total = labelled
    return Row(
        label,
        _unicode(total.plot.name),
        _unicode(total.plot.cgroup),
        str(total.kind),
        None if grouped else total.plot.cell,
        total.cpu_ns / 1e9,
        total.estimated_ns / 1e9,
        total.memory_bytes,
        total.read_bytes,
        total.written_bytes,
        start,
        end,
        None if total.wait_ms is None else total.wait_ms / 1000,
        total.swap_bytes,
        total.launches,
    )


def machine_total_of(amounts: Mapping[str, int]) -> MachineTotal:
    stalls = (amounts.get(f"{name}_stalled_ns") for name in ("cpu", "memory", "disk"))
    seconds = (None if ns is None else ns / 1e9 for ns in stalls)
    sizes = map(amounts.get, ("swap_used", "received_bytes", "sent_bytes"))
    return MachineTotal._make((amounts.get("cores"), *seconds, *sizes))


def finding_of(found: PlotFinding, naming: Naming) -> Finding:
    kind, label, plot, *rest, victim = found
    cgroup, name = map(_unicode, naming.shown(plot)) if plot else (None, None)
    return Finding._make((kind, label, name, cgroup, *rest, victim and naming.label(victim)))


def _unicode(text: str) -> str:
    """Invalid bytes are spelled out, as strict JSON readers refuse lone surrogates."""
    if text.isascii():
        return text
    return "".join(printable(char) if "\ud800" <= char <= "\udfff" else char for char in text)
