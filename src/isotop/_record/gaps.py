"""The gaps between samples, and how one run's samples join another's."""

from isotop._record import measures
from isotop._record.usage import Gap, Kill, Moment, PlotCpu, PlotDisk, Usage

REASONS = "not recording", "sleep", "reset", "clock change", "stall"
NOT_RECORDING, SLEEP, RESET, CLOCK_CHANGE, STALL = REASONS
SHORTEST_GAP = 1.0
#: The two clocks are not read at one instant, and time servers nudge one of them.
SMALLEST_CLOCK_CHANGE = 5.0
#: Only a sample this short is split in proportion between two runs.
_LONGEST_SPLIT_SECONDS = 3.0


def gaps_between(before: Moment, after: Moment, watched: bool) -> list[Gap]:
    """`watched` means that one run took both samples, one after the other."""
    elapsed = after.uptime - before.uptime
    if before.boot != after.boot or elapsed < 0 or not (watched or after.boot):
        elapsed, watched = max(after.wall - before.wall, 0.0), False
    expected = before.wall + elapsed
    missed = min(after.slept - before.slept, elapsed) if watched else elapsed
    gaps = []
    if missed >= SHORTEST_GAP:
        gaps.append(Gap(expected - missed, expected, SLEEP if watched else NOT_RECORDING))
    if abs(after.wall - expected) >= SMALLEST_CLOCK_CHANGE:
        gaps.append(Gap(expected, after.wall, CLOCK_CHANGE))
    return gaps


def precedes(one: Moment, other: Moment) -> bool:
    """Whether it is certain. A copied procfs may repeat a boot's id and uptimes."""
    return one.boot == other.boot and one.uptime < other.uptime and one.wall <= other.wall


def after(last: Moment | None, usage: Usage) -> Usage:
    """The part of a sample that comes after another run's last one.

    Nothing tells when within a long sample its work was done, so the rest of that is a gap.
    """
    if last is None or not precedes(usage.start, last):
        return usage
    end = usage.end
    share, watched = 0.0, True
    if last.boot != end.boot or last.uptime >= end.uptime:
        end = last
    elif usage.seconds > _LONGEST_SPLIT_SECONDS:
        watched = False
    elif usage.seconds:
        awake = (end.uptime - end.slept) - (last.uptime - last.slept)
        share = min(max(awake / usage.seconds, 0.0), 1.0)
    return usage._replace(
        start=last,
        end=end,
        seconds=usage.seconds * share,
        plot_amounts=measures.plots_share_of(usage.plot_amounts, share),
        machine_amounts=measures.share_of(usage.machine_amounts, share),
        cpu={
            plot: PlotCpu(kind, round(cpu_ns * share), round(estimated_ns * share))
            for plot, (kind, cpu_ns, estimated_ns) in usage.cpu.items()
        },
        unexplained_ns=round(usage.unexplained_ns * share),
        gaps=tuple(gaps_between(last, end, watched)),
        kills=usage.kills if share >= 0.5 else (),
        cancelled=usage.cancelled if share >= 0.5 else {},
        disk={
            plot: PlotDisk(kind, round(read * share), round(written * share))
            for plot, (kind, read, written) in usage.disk.items()
        },
    )


def with_missed_kills(last: Moment, told: int | None, usage: Usage) -> Usage:
    """Adds those since `last`, the end of another run, by when the kernel's count was `told`."""
    end = usage.end
    since = last.wall
    if last.boot != end.boot:
        told, since = 0, max(since, end.wall - end.uptime)
    if told is None or usage.machine.kills is None or not end.boot:
        return usage
    missed = usage.machine.kills - told - sum(it.victims for it in usage.kills if not it.by_oomd)
    if missed <= 0:
        return usage
    kill = Kill(missed, None, away_seconds=max(end.wall - since, SHORTEST_GAP))
    return usage._replace(kills=(*usage.kills, kill))


def joined_to(last: Moment | None, usage: Usage) -> Usage:
    """The sample as the next after `last`, with the gaps that lie between."""
    if last is None or usage.start == last:
        return usage
    unseen = gaps_between(last, usage.start, watched=False)
    return usage._replace(start=last, gaps=(*unseen, *usage.gaps))


def longest_stretch(usage: Usage) -> tuple[float, float]:
    """The Unix times of the longest part of a sample or stride that has no gap in it."""
    end = usage.end.wall
    starts = [usage.start.wall, *(gap.end for gap in usage.gaps)]
    ends = [*(gap.start for gap in usage.gaps), end]
    first, last = max(zip(starts[::-1], ends[::-1], strict=True), key=lambda it: it[1] - it[0])
    return min(first, last), last
