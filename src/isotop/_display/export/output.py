"""Writing output files. An old file is replaced only once the new one is complete."""

import contextlib
import errno
import os
from collections.abc import Iterator
from pathlib import Path

from isotop._base import files
from isotop._base.errors import Failure, UsageError, cause_of

#: What --output writes, by suffix.
PICTURES, PAGES, MODELS = (".png", ".jpg", ".jpeg", ".webp"), (".html",), (".glb", ".stl")
SUFFIXES = (*PICTURES, *PAGES, *MODELS)


def is_one_of(path: Path | None, suffixes: tuple[str, ...]) -> bool:
    return path is not None and path.suffix.lower() in suffixes


def check_suffix(name: str, path: Path, suffixes: tuple[str, ...]) -> None:
    if not is_one_of(path, suffixes):
        *others, last = suffixes
        endings = f"{', '.join(others)} or {last}" if others else last
        raise UsageError(f"{name} cannot write {path.name}; end it in {endings}")


@contextlib.contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Yields the file to write in its place."""
    with _explained(path), files.replacing(path) as partial:
        yield partial


def check(path: Path) -> None:
    """Fail now if the path cannot be written. The file itself is not touched."""
    with _explained(path):
        if path.is_fifo():  # with no reader, writing would wait for ever
            os.close(os.open(path, os.O_WRONLY | os.O_NONBLOCK))
        with contextlib.suppress(_Discard), files.replacing(path):
            raise _Discard


def check_animation(path: Path) -> None:
    import shutil

    suffix = path.suffix.lower()
    check_suffix("--timelapse", path, (".gif", ".webp", ".mp4"))
    if suffix == ".mp4" and not shutil.which("ffmpeg"):
        raise Failure("an .mp4 needs ffmpeg on PATH; install it, or write a .webp or .gif")
    if suffix == ".webp":
        from PIL import features

        if not features.check("webp"):
            raise Failure("this Pillow was built without WebP; write a .gif")


class _Discard(Exception):
    pass


@contextlib.contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        cure = "make room, or choose another path" if full else "choose another path"
        raise Failure(f"cannot write {path}: {cause_of(error)}; {cure}") from error
