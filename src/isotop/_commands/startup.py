"""From arguments to a Session that is ready to run."""

import argparse
import threading
from collections.abc import Callable, Sequence

from isotop import sources, views
from isotop._base import progress
from isotop._base.units import DEMO_RATE
from isotop._commands.arguments import SAVED_VIEW, view_options
from isotop._record.location import land_file, under_sudo
from isotop._session import TICK_MS, Session
from isotop._storage.autosave import Keeper
from isotop.model import Snapshot
from isotop.views._protocol import SavedView, View


def open_keeper(args: argparse.Namespace, purpose: str | None = None) -> Keeper | None:
    """The saved canyon, if this run has one. Without a purpose for the lock it is only read."""
    if args.demo or SAVED_VIEW not in args.views:
        return None
    sudo = purpose and under_sudo()
    keeper = Keeper(land_file(), None if sudo else purpose, args.save_interval)
    if sudo:
        keeper.trouble = "running under sudo"
    if args.verbose:
        progress.say(f"{keeper.role} of {keeper.file}")
    return keeper


def open_session(
    args: argparse.Namespace,
    names: Sequence[str],
    keeper: Keeper | None,
    stopping: threading.Event | None = None,
    prepare: Callable[[], None] | None = None,
) -> Session:
    """`prepare` runs after the first sample, and before the views are made."""
    if args.demo:
        return _open_demo(args, names)
    source = sources.live(args.procfs)
    if keeper and args.canyon_reset:
        _reset(keeper)
    # Making the views takes seconds, whose CPU time should count.
    baseline = source.sample()
    if prepare:
        prepare()
    playlist = _create(args, names)
    session = Session(
        source, playlist, _first(args, names), args.sample_ms, keeper, args.time, stopping
    )
    if keeper and (view := session.saved_view):
        keeper.adopt(view)
        if args.canyon_backfill:
            _backfill(view, keeper, baseline)
    # A picture or report of the saved canyon alone shows it as it was saved.
    only_reads = args.headless and args.duration is None and not args.benchmark
    for view_name, each in playlist.items():
        if not (only_reads and view_name == SAVED_VIEW and keeper and not keeper.new):
            each.record(baseline)
    session.show(session.name)
    if keeper:
        keeper.settle()
    return session


def _open_demo(args: argparse.Namespace, names: Sequence[str]) -> Session:
    given = {"processes": args.processes, "cores": args.demo_cores}
    workload = {key: value for key, value in given.items() if value is not None}
    source = sources.DemoSource(**workload, rate=args.canyon_rate or DEMO_RATE, time=args.time)
    session = Session(source, _create(args, names), _first(args, names), TICK_MS, None, args.time)
    if view := session.saved_view:
        asks_for_history = args.since or args.until or args.at or args.timelapse
        if not args.headless or asks_for_history or args.canyon_strata == "history":
            view.attach(None, "writer")
        view.replay(source.history(), args.time)
    session.show(session.name, source.history())
    return session


def _create(args: argparse.Namespace, names: Sequence[str]) -> dict[str, View]:
    return {name: views.create(name, **view_options(args, name)) for name in names}


def _first(args: argparse.Namespace, names: Sequence[str]) -> str:
    return args.view if args.view in names else names[0]


def _reset(keeper: Keeper) -> None:
    if kept := keeper.reset():
        progress.say(f"the old canyon is kept as {kept}")
    elif not keeper.may_write and keeper.file.exists():
        progress.say("this run starts fresh but saves nothing, so the saved canyon stays as it is")


def _backfill(view: SavedView, keeper: Keeper, baseline: Snapshot) -> None:
    from isotop.sources._backfill import backfill

    if keeper.new and not keeper.holder:
        view.replay(backfill(baseline), 0)
    else:
        progress.say("there is a canyon already, so nothing is backfilled; see --canyon-reset")
