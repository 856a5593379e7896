"""Files that the user asks for: whole or not at all, and true to time and colour."""

import fcntl
import os
import shutil
import subprocess
import sys
import weakref

import numpy as np
import pytest
from helpers import CALM_DEMO, PATIENCE
from PIL import Image, ImageSequence

from isotop import pictures
from isotop._base import files
from isotop._base.errors import Failure
from isotop._display.export import animation, output
from isotop.cli import main
from isotop.views.canyon import Canyon

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
#: Runs in a mount namespace of its own, in a directory that it covers with a small file system.
ON_A_FULL_DISK = """
import contextlib, os, subprocess
from pathlib import Path
from isotop._base.errors import Failure
from isotop._display.export.still import save_screenshot
from isotop.cli import main
from PIL import Image

subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", os.getcwd()], check=True)
os.chdir(os.getcwd())
outputs = {"a.png": "--output", "h.png": "--heightmap"}
outputs |= dict.fromkeys(["a.gif", "a.webp", "a.mp4"], "--timelapse")
for name in outputs:
    Path(name).write_text("the old one")
with contextlib.suppress(OSError):
    Path("filler").write_bytes(bytes(1 << 20))
assert os.statvfs(".").f_bavail == 0

demo = "--demo --processes 8 --time 0 --width 160 --renderer cpu --no-legend".split()
for name, flag in [*outputs.items(), ("new.png", "--output")]:
    span = ["--since", "1h", "--fps", "1"] * (flag == "--timelapse")
    assert main([*demo, *span, flag, name]) == 1
with contextlib.suppress(Failure):
    save_screenshot(Image.new("RGB", (9, 9)))
assert sorted(os.listdir()) == sorted([*outputs, "filler"]), os.listdir()
assert all(Path(name).read_text() == "the old one" for name in outputs)
"""


@pytest.mark.slow
@needs_ffmpeg
def test_on_a_full_disk_no_output_destroys_the_file_that_it_would_replace(tmp_path):
    apart = ["unshare", "--mount", *["--map-root-user"] * (os.geteuid() != 0)]
    if not shutil.which("unshare") or subprocess.run([*apart, "true"]).returncode:
        pytest.skip("needs a mount namespace")
    command = [*apart, sys.executable, "-c", ON_A_FULL_DISK]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("no space left on device; make room") == 6, result.stderr


def test_a_watcher_sees_the_old_file_or_the_new_with_its_link_and_mode_kept(tmp_path):
    real, link = tmp_path / "real.png", tmp_path / "link.png"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    before = files.identity(real)
    output.check(link)
    with output.writing(link) as partial:
        partial.write_text("new")
        assert files.identity(real) == before
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("new", 0o640)
    assert link.is_symlink() and sorted(tmp_path.iterdir()) == [link, real]
    with pytest.raises(Failure, match="is a directory"):
        output.check(tmp_path)


def test_a_save_asks_for_a_full_sync_where_there_is_one(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: asked.append(command))
    files.replace(tmp_path / "land", b"rock")
    assert asked == [51, 51]  # the file, then its directory


def reel(frames, length, fps, finale):
    return animation.Animation(iter(frames), length, fps, finale)


@pytest.mark.parametrize("suffix", [".gif", ".webp"])
@pytest.mark.parametrize("asked", [15, 70, 1000])
def test_an_animation_lasts_as_long_at_any_rate_and_holds_few_frames(tmp_path, suffix, asked):
    path, alive = tmp_path / f"a{suffix}", []
    fps = animation.playable_fps(path, asked)
    length, rng = round(fps) + 1, np.random.default_rng(1)

    def frames():
        for _ in range(length):
            frame = Image.fromarray(rng.integers(0, 256, (16, 16, 3), np.uint8))
            alive.append(weakref.ref(frame))
            assert sum(each() is not None for each in alive) <= 3
            yield frame

    finale = Image.fromarray(rng.integers(0, 256, (16, 16, 3), np.uint8))
    animation.write(path, reel(frames(), length, fps, finale))
    with Image.open(path) as film:
        shown = [frame.load() and frame.info["duration"] for frame in ImageSequence.Iterator(film)]
    assert (len(shown), sum(shown[:-1])) == (length, 1000)
    assert min(shown) > 10


def test_a_gifs_sky_does_not_band(tmp_path):
    pixels = np.random.default_rng(2).integers(0, 256, (64, 256, 3), np.uint8)
    pixels[:32] = np.linspace((20, 20, 60), (120, 70, 90), 256)
    picture = Image.fromarray(pixels)
    animation.write(tmp_path / "a.gif", reel([picture] * 2, 2, 10, picture))
    with Image.open(tmp_path / "a.gif") as film:
        sky = np.asarray(film.convert("RGB"), float)[:32].mean(axis=(0, 2))
    from_afar = np.convolve(sky, np.ones(4) / 4, "valid")
    assert np.abs(np.diff(from_afar)).max() < 0.7


@needs_ffmpeg
def test_an_mp4_is_tagged_and_keeps_its_colours(tmp_path):
    path, rock = tmp_path / "a.mp4", Image.new("RGB", (32, 32), (200, 90, 40))
    animation.write(path, reel([rock] * 2, 2, 2, rock))
    probe = "ffprobe -v error -of csv=p=0 -show_entries stream=color_space,color_primaries"
    assert subprocess.check_output([*probe.split(), path], text=True).strip() == "bt709,bt709"
    decode = "-frames 1 -vf scale=in_color_matrix=bt709 -f rawvideo -pix_fmt rgb24 -"
    pixel = subprocess.check_output(["ffmpeg", "-v", "error", "-i", path, *decode.split()])[:3]
    assert list(pixel) == pytest.approx([200, 90, 40], abs=3)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "kind"), [("a.JPG", "JPEG"), ("a.webp", "WEBP")])
def test_a_picture_is_written_as_its_suffix_says(tmp_path, name, kind):
    flags = [*CALM_DEMO, "--processes", "8", "--width", "320", "--renderer", "cpu", "--output"]
    for each in (name, "a.png"):
        assert main([*flags, str(tmp_path / each)]) == 0
    with Image.open(tmp_path / name) as lossy, Image.open(tmp_path / "a.png") as exact:
        assert lossy.format == kind
        assert abs(np.asarray(lossy, float) - exact).mean() < 4


def test_a_program_saves_what_it_draws_and_is_told_what_it_cannot(tmp_path):
    view, path = Canyon(), tmp_path / "a.png"
    pictures.save(view, str(path), 160, 90, yaw=10, renderer="cpu")
    with Image.open(path) as saved:
        assert saved.tobytes() == pictures.draw(view, 160, 90, yaw=10, renderer="cpu").tobytes()
    with pytest.raises(ValueError, match=r"path.*a\.tiff; end it in \.png"):
        pictures.save(view, tmp_path / "a.tiff")
    with pytest.raises(TypeError, match="zoom is only for a picture"):
        pictures.save(view, tmp_path / "a.stl", zoom=2)
    with pytest.raises(OSError, match="no such file"):
        pictures.save(view, tmp_path / "missing/a.glb")
    assert list(tmp_path.iterdir()) == [path]
