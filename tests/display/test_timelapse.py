import itertools
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image, ImageSequence
from scripted import caught_up, record

from isotop._display.export.timelapse import evenly_spaced
from isotop._record.location import this_machine
from isotop._record.usage import Gap
from isotop.cli import main
from isotop.sources import DemoSource

DEMO = ["--demo", "--processes", "48", "--width", "241", "--renderer", "cpu", "--no-legend"]
TWO_HOURS = [*DEMO, "--time", "0", "--until", "4h", "--fps", "6"]


def test_at_gives_the_saved_land_as_it_was(tmp_path):
    land, snapshots = this_machine().land, list(DemoSource(processes=48, time=0).history())[:19]
    heights = []
    for part in (snapshots[:9], snapshots[8:]):
        record(land, part)
        canyon, session = caught_up(land, "a test")
        heights.append(canyon.heightmap().astype(int))
        session.close()
    then = heights[0]

    at = ["--at", f"@{snapshots[8].wall + 100}", "--width", "160", "--renderer", "cpu"]
    files = ["--heightmap", str(tmp_path / "h.png"), "--output", str(tmp_path / "then.png")]
    assert main([*at, *files]) == 0
    with Image.open(tmp_path / "h.png") as grid:
        assert abs(np.array(grid) - then).max() <= 3
    assert abs(canyon.heightmap() - then).max() > 1000
    assert main([*at[2:], "--output", str(tmp_path / "now.png")]) == 0
    assert (tmp_path / "then.png").read_bytes() != (tmp_path / "now.png").read_bytes()


@pytest.mark.parametrize("suffix", [".gif", ".webp"])
def test_a_timelapse_changes_steadily_from_its_first_land_to_its_last(tmp_path, suffix):
    path = tmp_path / f"day{suffix}"
    assert main([*TWO_HOURS, "--timelapse", str(path)]) == 0
    with Image.open(path) as film:
        frames = [np.array(frame.convert("RGB"), float) for frame in ImageSequence.Iterator(film)]
    assert len(frames) >= 12
    assert frames[0].shape == (136, 241, 3)
    whole = abs(frames[-1] - frames[0]).mean()
    assert whole > 1
    assert max(abs(a - b).mean() for a, b in itertools.pairwise(frames)) < whole / 1.5
    assert list(tmp_path.iterdir()) == [path]


def test_a_turntable_circles_once_and_loops_without_a_jump_or_a_pause(tmp_path):
    path, first = tmp_path / "round.webp", tmp_path / "first.png"
    flags = [*DEMO, "--time", "0", "--fps", "2", "--turntable", "--timelapse", str(path)]
    assert main([*flags, "--camera", "20", "--output", str(first)]) == 0
    with Image.open(path) as film:
        frames = [np.array(frame.convert("RGB"), float) for frame in ImageSequence.Iterator(film)]
        assert {
            frame.load() and frame.info["duration"] for frame in ImageSequence.Iterator(film)
        } == {500}
    *steps, seam = (abs(a - b).mean() for a, b in itertools.pairwise([*frames, frames[0]]))
    assert len(frames) == 16
    assert 0.8 * min(steps) < seam < 1.2 * max(steps)
    with Image.open(first) as start:
        assert np.argmin([abs(frame - start).mean() for frame in frames]) == 0


@pytest.mark.skipif(not shutil.which("ffprobe"), reason="needs ffmpeg")
def test_an_mp4_plays_even_at_an_odd_size(tmp_path):
    assert main([*TWO_HOURS, "--timelapse", str(tmp_path / "day.mp4")]) == 0
    probe = "ffprobe -v error -of csv=p=0 -show_entries stream=width,pix_fmt,nb_frames day.mp4"
    told = subprocess.check_output(probe.split(), cwd=tmp_path, text=True).strip().split(",")
    assert told[:2] == ["242", "yuv420p"]
    assert int(told[2]) >= 24


@pytest.mark.parametrize(
    ("args", "status", "why"),
    [
        (["--demo", "--timelapse", "a.avi"], 2, "end it in .gif, .webp or .mp4"),
        (["--demo", "--timelapse", "a.mp4"], 1, "needs ffmpeg"),
        (["--turntable"], 2, "add --timelapse"),
        (["--turntable", "--since", "1h", "--timelapse", "a.gif"], 2, "--since does nothing"),
        (["--timelapse", "a.gif"], 1, "no history is kept yet"),
        (["--at", "2h", "--heightmap", "a.png"], 1, "no history is kept yet"),
        (["--at", "3000-01-01", "--heightmap", "a.png"], 2, "in the future"),
        (
            [*DEMO, "--time", "0", "--until", "3d", "--timelapse", "a.gif"],
            1,
            "needs two kept lands",
        ),
        (["--report", "--since", "1h", "--until", "2h"], 2, "the span is empty"),
    ],
)
def test_what_cannot_be_shown_is_refused_in_one_line(
    tmp_path, monkeypatch, capsys, args, status, why
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(shutil, "which", lambda name: None)
    assert main([*args, "--renderer", "cpu"]) == status
    assert why in capsys.readouterr().err.splitlines()[-1]
    assert not list(tmp_path.iterdir())


def test_a_gap_takes_no_time_in_a_timelapse():
    week = 7 * 86400
    walls = [600.0 * n for n in range(100)] + [week + 600.0 * n for n in range(100)]
    chosen = evenly_spaced(walls, [Gap(walls[99], week, "sleep")])
    assert (chosen[0], chosen[-1]) == (walls[0], walls[-1])
    assert sum(wall < week for wall in chosen) == sum(wall >= week for wall in chosen) == 20


def test_without_a_legend_a_timelapse_names_no_plot(tmp_path, monkeypatch):
    timelines = []
    monkeypatch.setattr(
        "isotop._display.export.timelapse.export",
        lambda film, *_: timelines.append(film.timeline_at(film.walls[0])),
    )
    for legend in ("--no-legend", "--legend"):
        assert main([*TWO_HOURS, legend, "--timelapse", str(tmp_path / "day.gif")]) == 0
    assert [len(timeline.layers) for timeline in timelines] == [0, 5]
