"""Runs that write files or print, and show nothing. They never change the saved canyon."""

import argparse
import contextlib
import json
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from isotop import sources
from isotop._base import progress
from isotop._base.check import Check
from isotop._base.errors import Failure, UsageError, cause_of
from isotop._base.signals import stop_on_signals
from isotop._commands import history
from isotop._commands.arguments import SAVED_VIEW
from isotop._commands.precompile import drawing_compiled_alongside
from isotop._commands.startup import open_keeper, open_session
from isotop._session import Session
from isotop._storage.autosave import Keeper
from isotop.views._protocol import View

if TYPE_CHECKING:
    from isotop.render._frame import Renderer


def run(args: argparse.Namespace) -> None:
    _check_outputs(args)
    history.check_times(args)
    shows = args.output or args.heightmap or args.timelapse or args.check or args.benchmark
    names = [args.view] if shows else []
    if args.report and SAVED_VIEW not in names:
        names.append(SAVED_VIEW)
    keeper = open_keeper(args) if SAVED_VIEW in names else None
    changes_land = args.duration is not None or args.canyon_backfill or args.canyon_reset
    if keeper and not shows and not changes_land:
        _report_saved(args, keeper)
        return
    with (
        _renderer(args) as renderer,
        contextlib.closing(open_session(args, names, keeper)) as session,
    ):
        _tell_notes(keeper)
        _sample_first(args, session)
        _produce(args, session, renderer)


def _check_outputs(args: argparse.Namespace) -> None:
    for flag, path in (("--output", args.output), ("--heightmap", args.heightmap)):
        if path and path.suffix.lower() != ".png":
            raise UsageError(f"{flag} writes a PNG; give a name that ends in .png, not {path}")
    paths = [path for path in (args.output, args.heightmap, args.timelapse) if path]
    if len({os.path.realpath(path) for path in paths}) < len(paths):
        raise UsageError("two outputs would overwrite each other; give them different names")
    for path in paths:
        with _writing(path):
            existed = os.path.lexists(path)
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK, 0o666))
            if not existed:
                path.unlink()


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Failure(f"cannot write {path}: {cause_of(error)}; choose another path") from error


@contextlib.contextmanager
def _renderer(args: argparse.Namespace) -> Iterator["Renderer | None"]:
    if not (args.output or args.timelapse):
        yield None
        return
    from isotop.render._choice import open_renderer

    with drawing_compiled_alongside(), contextlib.closing(open_renderer(args.renderer)) as renderer:
        if args.verbose:
            progress.say(f"drawing with the {renderer.name} renderer")
        yield renderer


def _report_saved(args: argparse.Namespace, keeper: Keeper) -> None:
    """Straight from the file, so without numba."""
    from isotop.views._canyon.state import totals_of

    if args.procfs:
        sources.live(args.procfs).close()
    state = keeper.restore(totals_of)
    if keeper.refusal:
        raise Failure(keeper.refusal)
    _tell_notes(keeper)
    history.report(args, None, keeper.file, state)


def _tell_notes(keeper: Keeper | None) -> None:
    for note in keeper.notes() if keeper else ():
        progress.say(note)


def _sample_first(args: argparse.Namespace, session: Session) -> None:
    if args.duration is None:
        return
    if args.demo:
        session.fast_forward(args.duration)
        return
    if args.duration > 1:
        progress.say(f"sampling for {args.duration:g} s")
    with stop_on_signals(session.stopping):
        session.run_for(args.duration)


def _produce(args: argparse.Namespace, session: Session, renderer: "Renderer | None") -> None:
    if args.report:
        file = session.keeper.file if session.keeper else None
        history.report(args, session.saved_view, file, None)
    if args.timelapse and renderer:
        history.timelapse(args, session.view, renderer)
    if args.at:
        history.travel(args, session.view)
    if args.output and renderer:
        from isotop._display.export.still import save_picture

        size = args.width, args.height
        save_picture(session.scene, renderer, args.output, *size, not args.no_legend)
    if args.heightmap:
        _save_heightmap(session.view, args.heightmap)
    checks = session.view.checks() if args.check else []
    if args.check:
        print(_checks_as_json(checks) if args.json else _checks_as_table(checks))
    if args.benchmark:
        from isotop._commands import benchmark

        benchmark.run(session, args)
    if failed := [check.name for check in checks if not check.passed]:
        raise Failure(
            f"outside tolerance: {', '.join(failed)}; please report this with the flags used"
        )


def _save_heightmap(view: View, path: Path) -> None:
    from PIL import Image

    with _writing(path):
        Image.fromarray(view.heightmap()).save(path, "PNG")


def _checks_as_json(checks: list[Check]) -> str:
    rows = [
        {
            "name": check.name,
            "measured": float(check.measured) if math.isfinite(check.measured) else None,
            "expected": float(check.expected),
            "tolerance": float(check.tolerance),
            "passed": check.passed,
            "note": check.note,
        }
        for check in checks
    ]
    return json.dumps(rows, indent=2)


def _checks_as_table(checks: list[Check]) -> str:
    width = max(len(check.name) for check in checks)
    lines = [f"{'check':<{width}} {'measured':>12} {'expected':>12} {'within':>10}"]
    lines += [
        f"{check.name:<{width}} {check.measured:>12.6g} {check.expected:>12.6g}"
        f" {check.tolerance:>10.3g}  {'pass' if check.passed else 'FAIL'}  {check.note}".rstrip()
        for check in checks
    ]
    return "\n".join(lines)
