"""Things that happen at a time, or for a while, and are not amounts."""

import json
from typing import NamedTuple

from isotop._record import validate
from isotop._record.gaps import REASONS
from isotop._record.usage import Estimate, Gap, Kill, PlotCpu
from isotop.model import Plot

#: Estimates: of rain that the ledger books, of a day that shapes a first canyon, and of a load
#: that only chooses the base of a bare one.
ESTIMATE, HEAD_START, SURVEY = ESTIMATES = "estimate", "head start", "survey"
#: An out-of-memory kill, which is also a kind of finding.
OOM = "oom"


class Event(NamedTuple):
    start: float
    end: float
    #: A gap's reason, or one of the above. Readers pass over kinds that they do not know.
    kind: str
    #: JSON, where the kind has more to say.
    detail: str = ""
    #: The serial of the period that came next.
    serial: int = 0

    @property
    def gap(self) -> Gap | None:
        return Gap(self.start, self.end, self.kind) if self.kind in REASONS else None


def of_kill(wall: float, kill: Kill) -> Event:
    victim = kill.plot._asdict() if kill.plot else {}
    return Event(wall, wall, OOM, json.dumps({"count": kill.victims, **victim}))


def kill_of(event: Event) -> Kill:
    detail = json.loads(event.detail)
    victim = Plot(detail["cgroup"], detail["name"]) if "name" in detail else None
    return Kill(detail["count"], victim)


def of_estimate(wall: float, estimate: Estimate, kind: str) -> Event:
    cpu = [[*plot, *amounts] for plot, amounts in estimate.cpu.items()]
    detail = {
        "seconds": estimate.seconds,
        "rain": cpu,
        "tenants": validate.listed(estimate.live_plots),
    }
    return Event(wall, wall, kind, json.dumps(detail))


def estimate_of(event: Event) -> Estimate:
    detail = json.loads(event.detail)
    cpu = {
        validate.plot(cgroup, name): PlotCpu(
            validate.kind(kind), validate.count(cpu), validate.count(estimated)
        )
        for cgroup, name, kind, cpu, estimated in detail["rain"]
    }
    return Estimate(
        validate.seconds(detail["seconds"]), cpu, validate.live_plots(detail["tenants"])
    )
