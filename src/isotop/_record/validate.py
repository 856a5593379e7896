"""Values out of stored JSON. Each raises ValueError or TypeError if it is not what it must be."""

from collections.abc import Mapping
from typing import Any

from isotop._record.measures import LARGEST, MACHINE_MEASURES
from isotop._record.periods import MONTH, SECOND
from isotop._record.usage import LATEST_WALL, Growth, Kill, Machine, Moment, PlotMemory
from isotop.model import Kind, Plot

_LARGEST_COUNT = 1 << 80


def count(value: object, most: int = _LARGEST_COUNT) -> int:
    if type(value) is not int or not 0 <= value <= most:
        raise ValueError("it holds an impossible count")
    return value


def amount(value: object, most: float = _LARGEST_COUNT) -> float:
    if not (isinstance(value, int | float) and abs(value) <= most):
        raise ValueError("it holds an impossible amount")
    return float(value)


def wall(value: object) -> float:
    """A sample that ends in 1970 may start before."""
    if amount(value, LATEST_WALL) < -2e10:
        raise ValueError("it holds an impossible time")
    return amount(value)


def seconds(value: object) -> float:
    return max(amount(value, 1e15), 0.0)


def level(value: Any) -> int:
    return count(value - SECOND, MONTH - SECOND) + SECOND


def text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("it holds a name that is not text")
    return value


def plot(cgroup: object, name: object) -> Plot:
    return Plot(text(cgroup), text(name))


def kind(value: object) -> Kind:
    return Kind(count(value))


def moment(values: Any) -> Moment:
    boot, uptime, slept, time = values
    return Moment(text(boot), amount(uptime), amount(slept), wall(time))


def machine(values: Any) -> Machine:
    """By name, or in order as formats 1 and 2 had them."""
    given = values if isinstance(values, dict) else dict(zip(Machine._fields, values, strict=False))
    checks: dict[str, Any] = {"hidden": bool, "busy": lambda share: amount(share, 1)}
    known = (name for name in Machine._fields if given.get(name) is not None)
    return Machine(**{name: checks.get(name, count)(given[name]) for name in known})


def kill(victims: object, where: Plot | None, facts: Any) -> Kill:
    """`facts` are those of `events.kill_facts`."""
    growth = None
    if "growth" in facts:
        low, high, lasted = facts["growth"]
        growth = Growth(count(low, LARGEST), count(high, LARGEST), seconds(amount(lasted, 1e10)))
    return Kill(
        count(victims, 1 << 32),
        where,
        bool(facts.get("is_place")),
        bool(facts.get("by_oomd")),
        growth,
        seconds(amount(facts.get("away_seconds", 0), 1e10)),
    )


def machine_amounts(given: Any) -> dict[str, int]:
    """Measures that only a later isotop knows are passed over."""
    return {name: count(given[name], LARGEST) for name in MACHINE_MEASURES if name in given}


def plot_memory(of_kind: object, memory_bytes: object, members: object) -> PlotMemory:
    return PlotMemory(kind(of_kind), count(memory_bytes), count(members))


def live_plots(rows: Any) -> dict[Plot, PlotMemory]:
    return {plot(cgroup, name): plot_memory(*rest) for cgroup, name, *rest in rows}


def listed(held: Mapping[Plot, PlotMemory]) -> list[list[object]]:
    """What `live_plots` reads."""
    return [[*plot, *memory] for plot, memory in held.items()]
