"""From options to a Session that is ready to run."""

import threading
from collections.abc import Sequence
from typing import Any

from isotop import sources, views
from isotop._base import progress, times
from isotop._commands import beginning, carve, moments
from isotop._commands.options import Options
from isotop._commands.playlist import SAVED_VIEW
from isotop._exchange.opened import Opened
from isotop._insight import following
from isotop._record.location import this_machine
from isotop._record.meter import Meter
from isotop._record.recorder import Recorder, Role
from isotop._session import TICK_MS, Session
from isotop._storage.land_store import LandStore
from isotop.views._protocol import SavedView


def open_session(
    options: Options,
    names: Sequence[str],
    purpose: str | None = None,
    recorder: Recorder | None = None,
    stopping: threading.Event | None = None,
) -> Session:
    """It records if it has a `purpose` to give for holding the lock, or a recorder that has one."""
    if options.demo:
        return _open_demo(options, names)
    if options.opened:
        return _open_history(options, names, options.opened)
    if options.system:
        return _open_system(options.replace(canyon_rate=None), names)
    source = sources.live(
        options.procfs, script_names=options.script_names, sampler=options.sampler
    )
    meter = Meter(options.sample_ms / 1000)
    if SAVED_VIEW in names or options.asks:
        recorder = _reset_if_asked(options, recorder or beginning.open_recorder(options, purpose))
    if recorder:
        recorder.chronicle.buffer.rate = options.canyon_rate or 1.0
    # Making the views takes seconds, whose CPU time should count.
    first = source.sample()
    # A picture or report of the saved canyon alone shows it as it was recorded.
    if recorder and not (options.only_reads and not beginning.is_new(recorder)):
        baseline = beginning.begin(options, recorder, meter, first)
        recorder.tick(0.0)
    else:
        baseline = meter.measure(first)
    session = _session(options, names, source, options.sample_ms, recorder, stopping, meter)
    land_store = session.land_store
    if land_store and options.headless:
        land_store.load()
    elif land_store:  # if the record cannot be read, a live view goes on and tries again later
        land_store.tick(0.0, record_changed=True)
    if session.saved_view and options.script_names and not (options.headless or options.procfs):
        from isotop.sources._arguments import arguments_of

        session.saved_view.show_arguments(arguments_of)
    session.give_to_unsaved_views(baseline)
    session.show(session.name)
    return session


def _reset_if_asked(options: Options, recorder: Recorder) -> Recorder:
    if not options.canyon_reset:
        return recorder
    if recorder.role != Role.READER:
        geology = carve.Geology(options.canyon_relax, options.naming.rates)
        beginning.reset(recorder, lambda: carve.in_a_child(geology))
        return recorder
    if not beginning.is_new(recorder):
        progress.say("this run starts fresh but saves nothing, so the saved canyon stays as it is")
    fresh = Recorder(None)
    fresh.trouble = recorder.trouble
    return fresh


def _open_demo(options: Options, names: Sequence[str]) -> Session:
    given: dict[str, Any] = {"processes": options.processes, "cores": options.demo_cores}
    given |= {"rate": options.canyon_rate, "time": options.time}
    source = sources.DemoSource(**{key: value for key, value in given.items() if value is not None})
    recorder = Recorder(None) if _needs_past_lands(options) or options.asks or options.fit else None
    session = _session(options, names, source, TICK_MS, recorder)
    session.replay(source.history())
    session.show(session.name)
    return session


def _open_history(options: Options, names: Sequence[str], opened: Opened) -> Session:
    """It takes no samples, and its land stands as the history left it."""
    session = _session(options, names, None, 1000, opened.recorder)
    session.origin = opened.origin.phrases(options.naming)
    if session.saved_view:
        session.saved_view.seed = opened.origin.seed
        session.saved_view.rest()
    if session.land_store:
        session.land_store.load()
    if head := session.history.head():
        session.give_to_unsaved_views(head.as_usage())
    session.show(session.name)
    return session


def _open_system(options: Options, names: Sequence[str]) -> Session:
    """It follows the record and takes no samples, since it may see less than the recorder does."""
    recorder = Recorder(this_machine(system=True))
    session = _session(options, names, None, following.LOOK_MS, recorder)
    session.origin = ("the machine-wide record",)
    if session.land_store:
        session.land_store.load()
    view, session.follower = session.saved_view, following.Follower(recorder.chronicle)
    strides = session.follower.begin(view.cursor if view else None)
    if view:  # the record grew while the land was carved
        view.catch_up(strides, len(strides), 0.0)
    if head := session.history.head():
        session.give_to_unsaved_views(head.as_usage())
    session.show(session.name)
    return session


def _needs_past_lands(options: Options) -> bool:
    dated = options.canyon_strata == "history"
    travels = options.has_span or options.timelapse or options.writes_page
    return bool(not options.headless or travels or dated)


def _only_time(options: Options) -> float | None:
    """The one moment whose land a headless run shows, where that is known before it begins."""
    more = options.timelapse or options.canyon_strata == "history" or options.duration
    more = more or options.writes_page
    if options.at and options.headless and not (more or options.benchmark or options.opened):
        return times.moment("--at", options.at, moments.now(options))
    return None


def _session(
    options: Options,
    names: Sequence[str],
    source: sources.Source | None,
    sample_ms: int,
    recorder: Recorder | None,
    stopping: threading.Event | None = None,
    meter: Meter | None = None,
) -> Session:
    playlist = {name: views.create(name, **options.for_view(name)) for name in names}
    saved, land_store = playlist.get(SAVED_VIEW), None
    if recorder and isinstance(saved, SavedView):
        # Where only a fitted land will be shown, the usual one is not worth carving.
        if not (options.fit and (options.headless or options.opened)):
            land_store = LandStore(saved, recorder, _needs_past_lands(options), _only_time(options))
        elif recorder.files:
            saved.seed = recorder.files.seed
    shown = options.view
    return Session(
        source, playlist, shown, sample_ms, recorder, land_store, options.time, stopping, meter
    )
