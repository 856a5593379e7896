"""What a machine has probably been doing, from the counters and ages of its running processes."""

from isotop._names.labels import is_isotop
from isotop._record.plausibility import is_possible
from isotop._record.usage import Estimate, PlotCpu, PlotMemory
from isotop.model import Plot, Snapshot

DAY_SECONDS = 86_400.0
#: A program's first moments are no guide to its day. isotop's own are left out altogether.
_LEAST_AGE_SECONDS = 600.0


def usual_day(snapshot: Snapshot) -> Estimate:
    """A day in which each process works as hard as it has on average, and holds what it does."""
    awake = 1 - snapshot.slept / snapshot.uptime if 0 < snapshot.slept < snapshot.uptime else 1.0
    cpu: dict[Plot, PlotCpu] = {}
    live_plots: dict[Plot, PlotMemory] = {}
    for process in filter(is_possible, snapshot.processes):
        plot, kind = process.plot, process.kind
        age = max(_LEAST_AGE_SECONDS, (snapshot.uptime - process.started) * awake)
        if age == _LEAST_AGE_SECONDS and is_isotop(plot):
            continue
        if cpu_ns := round(process.cpu_ns * DAY_SECONDS / age):
            cpu_ns += cpu[plot].cpu_ns if plot in cpu else 0
            cpu[plot] = PlotCpu(kind, cpu_ns, cpu_ns)
        _, held, members = live_plots.get(plot, (kind, 0, 0))
        live_plots[plot] = PlotMemory(kind, held + process.memory_bytes, members + 1)
    return Estimate(DAY_SECONDS, cpu, live_plots)
