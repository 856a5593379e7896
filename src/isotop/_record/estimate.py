"""What a machine has probably been doing, from the counters and ages of its running processes."""

from isotop._record.doubt import is_possible
from isotop._record.usage import Estimate, Rain, Tenancy
from isotop.model import Plot, Snapshot

DAY_SECONDS = 86_400.0
#: A program's first moments are no guide to its day: isotop's own least of all.
_LEAST_AGE_SECONDS = 600.0


def usual_day(snapshot: Snapshot) -> Estimate:
    """A day in which each process works as hard as it has on average, and holds what it does."""
    awake = 1 - snapshot.slept / snapshot.uptime if 0 < snapshot.slept < snapshot.uptime else 1.0
    rain: dict[Plot, Rain] = {}
    tenants: dict[Plot, Tenancy] = {}
    for process in filter(is_possible, snapshot.processes):
        plot, kind = process.plot, process.kind
        age = max(_LEAST_AGE_SECONDS, (snapshot.uptime - process.started) * awake)
        if cpu_ns := round(process.cpu_ns * DAY_SECONDS / age):
            cpu_ns += rain[plot].cpu_ns if plot in rain else 0
            rain[plot] = Rain(kind, cpu_ns, cpu_ns)
        _, held, members = tenants.get(plot, (kind, 0, 0))
        tenants[plot] = Tenancy(kind, held + process.memory_bytes, members + 1)
    return Estimate(DAY_SECONDS, rain, tenants)
