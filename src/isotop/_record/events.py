"""Things that happen at a time, or for a while, and are not amounts."""

import itertools
import json
from collections.abc import Iterable
from typing import NamedTuple

from isotop._record import validate
from isotop._record.gaps import REASONS, RESET
from isotop._record.usage import Estimate, Gap, Kill, PlotCpu
from isotop.model import Plot

#: CPU time that belongs to no period, but counts in the canyon's totals: a backfill over hours that
#: were recorded before a reset, and the totals that only an old land file held.
ESTIMATE, BALANCE = "estimate", "opening balance"
#: Guesses that shape new land and count in no total: a day that is carved into a first canyon, and
#: a load that only chooses the base of a bare one.
HEAD_START, SURVEY = "head start", "survey"
ESTIMATES = (ESTIMATE, BALANCE, HEAD_START, SURVEY)
#: A reset's detail names the land that it put aside. This has the same, once that land is back.
UNDO = "reset undone"
#: What damage to the record has cost, as one of the details below. An unknown start is 0.
DAMAGE = "damage"
LOST_PLOTS, LOST_PERIODS, LOST_SOME, LOST_EVENTS = LOSSES = "plots", "periods", "some", "events"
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
    return Event(wall, wall, OOM, json.dumps({"count": kill.victims, **victim, **kill_facts(kill)}))


def kill_facts(kill: Kill) -> dict[str, object]:
    """What is known beyond the count and the plot. It holds no name."""
    return {name: value for name, value in list(kill._asdict().items())[2:] if value}


def kill_of(event: Event) -> Kill:
    detail = json.loads(event.detail)
    victim = Plot(detail["cgroup"], detail["name"]) if "name" in detail else None
    return validate.kill(detail["count"], victim, detail)


def of_estimate(wall: float, estimate: Estimate, kind: str) -> Event:
    cpu = [[*plot, *amounts] for plot, amounts in estimate.cpu.items()]
    detail = {
        "seconds": estimate.seconds,
        "rain": cpu,
        "tenants": validate.listed(estimate.live_plots),
        "unexplained_ns": estimate.unexplained_ns,
    }
    return Event(wall, wall, kind, json.dumps(detail))


def estimate_of(event: Event) -> Estimate:
    detail = json.loads(event.detail)
    cpu = {
        validate.plot(cgroup, name): PlotCpu(validate.kind(kind), *map(validate.count, (ns, part)))
        for cgroup, name, kind, ns, part in detail["rain"]
    }
    # The keys are those that earlier releases stored.
    seconds, live = validate.seconds(detail["seconds"]), validate.live_plots(detail["tenants"])
    return Estimate(seconds, cpu, live, validate.count(detail.get("unexplained_ns", 0)))


def standing_resets(events: Iterable[Event]) -> list[Event]:
    """Those that have not been undone, oldest first. Undoing one undoes all later ones too."""
    resets: list[Event] = []
    for event in sorted(events, key=lambda event: event.serial):
        if event.kind == RESET:
            resets.append(event)
        elif event.kind == UNDO:
            resets = list(itertools.takewhile(lambda it: it.detail != event.detail, resets))  # noqa: B023
    return resets
