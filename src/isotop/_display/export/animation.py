"""Animations as .gif, .webp and .mp4. Frames are encoded as they are drawn."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from PIL import Image, features

from isotop._base.errors import Failure, UsageError, cause_of
from isotop._scene import KIND_COLOURS

#: How long the last frame stays before the animation loops.
_HOLD_SECONDS = 2.0
_WEBP_QUALITY = 80


class Reel(NamedTuple):
    frames: Iterator[Image.Image]
    length: int
    fps: float
    #: The last frame, drawn ahead. It has every colour that the others need.
    finale: Image.Image

    def milliseconds(self, step: int) -> list[int]:
        each = max(round(1000 / self.fps / step), 2) * step
        return [each] * (self.length - 1) + [round(_HOLD_SECONDS * 1000)]


def check_format(path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix not in _WRITERS:
        raise UsageError(f"--timelapse cannot write {path.name}; end it in .gif, .webp or .mp4")
    if suffix == ".mp4" and not shutil.which("ffmpeg"):
        raise Failure("an .mp4 needs ffmpeg on PATH; install it, or write a .webp or .gif")
    if suffix == ".webp" and not features.check("webp"):
        raise Failure("this Pillow was built without WebP; write a .gif")


def write(path: Path, reel: Reel) -> None:
    """A file of that name is replaced only by a finished animation."""
    suffix = path.suffix.lower()
    partial = path.absolute().with_name(f".isotop-{os.getpid()}{suffix}")
    try:
        _WRITERS[suffix](partial, reel)
        partial.replace(path)
    except OSError as error:
        raise Failure(f"cannot write {path}: {cause_of(error)}; choose another file") from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def _gif(path: Path, reel: Reel) -> None:
    # One palette throughout, or the colours flicker.
    palette = reel.finale.quantize(255 - len(KIND_COLOURS), Image.Quantize.MEDIANCUT, kmeans=2)
    key = [channel for colour in KIND_COLOURS for channel in colour]
    palette.putpalette([*key, *(palette.getpalette() or ())][: 3 * 255])
    frames = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in reel.frames)
    next(frames).save(
        path, save_all=True, append_images=frames, duration=reel.milliseconds(10), loop=0
    )


class _Unrolled(Image.Image):
    """Pillow's WebP writer would list all frames first, but it reads those of one image in turn."""

    def __init__(self, reel: Reel) -> None:
        super().__init__()
        self._mode, self._size, self.im = "RGB", reel.finale.size, reel.finale.im
        self.n_frames = reel.length
        self._frames = reel.frames

    def seek(self, frame: int) -> None:
        if drawn := next(self._frames, None):
            self.im = drawn.im


def _webp(path: Path, reel: Reel) -> None:
    durations = reel.milliseconds(1)
    # Whole frames cost more than differences, but wipe the ghosts that those leave behind.
    _Unrolled(reel).save(
        path,
        save_all=True,
        duration=durations,
        loop=0,
        quality=_WEBP_QUALITY,
        kmin=7,
        kmax=8,
        method=4,
    )


def _mp4(path: Path, reel: Reel) -> None:
    width, height = reel.finale.size
    command = [
        *("ffmpeg", "-v", "error", "-y", "-f", "rawvideo", "-pix_fmt", "rgb24"),
        *("-s", f"{width}x{height}", "-r", str(reel.fps), "-i", "-"),
        # Players want 4:2:0, which wants even sides.
        *("-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2", "-pix_fmt", "yuv420p"),
        *("-movflags", "+faststart", f"file:{path}"),
    ]
    with tempfile.TemporaryFile() as log:
        with (
            contextlib.suppress(BrokenPipeError),
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log) as ffmpeg,
        ):
            assert ffmpeg.stdin
            ffmpeg.stdin.writelines(frame.tobytes() for frame in reel.frames)
            ffmpeg.stdin.writelines([reel.finale.tobytes()] * round(_HOLD_SECONDS * reel.fps))
        if ffmpeg.wait():
            log.seek(0)
            complaint = log.readline().decode(errors="replace").strip() or "no reason given"
            raise Failure(f"ffmpeg failed: {complaint}; write a .webp or .gif instead")


_WRITERS = {".gif": _gif, ".webp": _webp, ".mp4": _mp4}
