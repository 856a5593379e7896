"""Animations as .gif, .webp and .mp4. Frames are encoded as they are drawn."""

import contextlib
import errno
import itertools
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import GifImagePlugin, Image

from isotop._base.errors import Failure
from isotop._display.export.output import writing
from isotop._numeric.arrays import Array
from isotop._scene import KIND_COLOURS

_WEBP_QUALITY = 80
#: Players stretch a frame of 10 ms or less to 100 ms, and a GIF counts in tens.
_MOST_FPS = {".gif": 50.0, ".webp": 90.0}
#: Without colour tags, a video is encoded as BT.601 and often played as BT.709.
_TO_BT709 = (
    "scale=out_color_matrix=bt709:out_range=tv:flags=accurate_rnd,format=yuv420p,"
    "setparams=colorspace=bt709:color_primaries=bt709:color_trc=iec61966-2-1:range=tv"
)
#: In a GIF, the index of a pixel that stays as it was.
_UNCHANGED = 255
_DITHER_LEVELS = 10
_BAYER = np.array([[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]])


class Animation(NamedTuple):
    frames: Iterator[Image.Image]
    length: int
    fps: float
    #: The last frame, drawn ahead. It has every colour that the others need.
    last_frame: Image.Image
    #: How long the last frame stays before the animation loops; 0 for as long as any other.
    hold_seconds: float = 2.0

    def milliseconds(self, step: int) -> list[int]:
        """Each frame's duration, as a multiple of `step`, without accumulating rounding errors."""
        starts = [round(n * 1000 / self.fps / step) * step for n in range(self.length + 1)]
        *durations, last = (b - a for a, b in itertools.pairwise(starts))
        return [*durations, round(self.hold_seconds * 1000) or last]


def playable_fps(path: Path, fps: float) -> float:
    return min(fps, _MOST_FPS.get(path.suffix.lower(), fps))


def write(path: Path, animation: Animation) -> None:
    with writing(path) as partial:
        _WRITERS[path.suffix.lower()](partial, animation)


def _gif(path: Path, animation: Animation) -> None:
    """Frame by frame, as Pillow's own writer would hold them all."""
    # One palette throughout, or the colours flicker.
    colours = _UNCHANGED - len(KIND_COLOURS)
    palette = animation.last_frame.quantize(colours, Image.Quantize.MEDIANCUT, kmeans=2)
    key = [channel for colour in KIND_COLOURS for channel in colour]
    palette.putpalette([*key, *(palette.getpalette() or ())][: 3 * _UNCHANGED])
    shown = np.full(palette.size[::-1], _UNCHANGED, np.uint8)
    table = palette.copy()
    table.putpalette(bytes(palette.getpalette() or ()).ljust(3 * 256, b"\0"))
    with path.open("wb") as file:
        file.writelines(GifImagePlugin.getheader(table, info={"loop": 0})[0])
        for frame, duration in zip(animation.frames, animation.milliseconds(10), strict=True):
            indexes = _dithered(frame, palette)
            changes = Image.fromarray(np.where(indexes == shown, _UNCHANGED, indexes))
            timing = {"duration": duration, "transparency": _UNCHANGED, "disposal": 1}
            file.writelines(GifImagePlugin.getdata(changes, (0, 0), **timing))
            shown = indexes
        file.write(b";")


def _dithered(frame: Image.Image, palette: Image.Image) -> Array:
    """A fixed pattern keeps the sky from banding. Error diffusion would flicker."""
    pattern = np.rint(((_BAYER + 0.5) / _BAYER.size - 0.5) * _DITHER_LEVELS).astype(np.int16)
    noise = pattern[np.arange(frame.height)[:, None] % 4, np.arange(frame.width) % 4, None]
    noisy = Image.fromarray((np.asarray(frame) + noise).clip(0, 255).astype(np.uint8))
    return np.asarray(noisy.quantize(palette=palette, dither=Image.Dither.NONE))


def _webp(path: Path, animation: Animation) -> None:
    # Pillow's writer would list all frames first, but it seeks through those of one image in turn.
    image = animation.last_frame.copy()
    vars(image).update(
        n_frames=animation.length, seek=lambda _: image.paste(next(animation.frames, image))
    )
    # Whole frames cost more than differences, but clear the artefacts that those leave.
    image.save(
        path,
        "WEBP",
        save_all=True,
        duration=animation.milliseconds(1),
        loop=0,
        quality=_WEBP_QUALITY,
        kmin=7,
        kmax=8,
        method=4,
    )


def _mp4(path: Path, animation: Animation) -> None:
    width, height = animation.last_frame.size
    command = [
        *("ffmpeg", "-v", "error", "-y", "-f", "rawvideo", "-pix_fmt", "rgb24"),
        *("-s", f"{width}x{height}", "-r", str(animation.fps), "-i", "-"),
        # Players want 4:2:0, which wants even sides.
        *("-vf", f"pad=ceil(iw/2)*2:ceil(ih/2)*2,{_TO_BT709}", "-pix_fmt", "yuv420p"),
        *("-movflags", "+faststart", "-f", "mp4", f"file:{path}"),
    ]
    with tempfile.TemporaryFile() as log:
        ffmpeg = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log)
        try:
            assert ffmpeg.stdin
            with contextlib.suppress(BrokenPipeError), ffmpeg.stdin as pipe:
                pipe.writelines(frame.tobytes() for frame in animation.frames)
                held = round(animation.hold_seconds * animation.fps)
                pipe.writelines([animation.last_frame.tobytes()] * held)
            ffmpeg.wait()
        finally:  # if interrupted, it must be gone before its file is removed
            ffmpeg.kill()
            ffmpeg.wait()
        log.seek(0)
        said = log.read().decode(errors="replace").strip()
    # Some versions exit with 0 when the end of the file could not be written.
    for number in (errno.ENOSPC, errno.EDQUOT):
        if os.strerror(number) in said:
            raise OSError(number, os.strerror(number))
    if ffmpeg.returncode:
        complaint = said.partition("\n")[0] or "no reason given"
        raise Failure(f"ffmpeg failed: {complaint}; write a .webp or .gif instead")


_WRITERS = {".gif": _gif, ".webp": _webp, ".mp4": _mp4}
