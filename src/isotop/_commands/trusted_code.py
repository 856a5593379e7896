"""Whether root alone can change what a Python would run. Others could take over its privileges."""

import json
import os
import stat
import subprocess
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path

from isotop._base.errors import Failure

#: sys.path has the standard library, site-packages and whatever its .pth files add.
#: The imports bring in the shared libraries that the recorder uses.
_PROBE = """
import hashlib, json, sqlite3, sys, zlib, isotop
venv = [sys.prefix] * (sys.prefix != sys.base_prefix)
mapped = [line[line.index("/") : -1] for line in open("/proc/self/maps") if "/" in line]
print(json.dumps([sys.executable, *venv, *sys.path, *isotop.__path__, *mapped]))
"""
#: As many as the kernel follows in one path.
_MOST_LINKS = 40


def code_of(python: str, environment: Mapping[str, str]) -> list[Path]:
    """Where isotop's code comes from in that environment, which may not be where ours does."""
    probe = subprocess.run(
        [python, "-P", "-c", _PROBE],
        env=environment,
        cwd="/",
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if probe.returncode:
        cause = probe.stderr.strip().rpartition("\n")[2]
        raise Failure(f"as a service, {python} would fail: {cause}")
    return [Path("/", path) for path in json.loads(probe.stdout.splitlines()[-1])]


def changeable(paths: Iterable[Path]) -> str | None:
    """The first place in, above or linked from these that is not root's alone, and why."""
    waiting, seen = deque(paths), set[Path]()
    while waiting:
        path = waiting.popleft()
        real = Path(os.path.realpath(path))
        for place, status in chain(_way_to(path), _within(real, seen, waiting)):
            if why := _open_to_others(status):
                return f"{place} {why}"
    return None


def _way_to(path: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Each directory and link that the kernel passes, until one is missing."""
    place, parts, links = Path("/"), [*reversed(path.parts)], 0
    while parts and links <= _MOST_LINKS:
        part = parts.pop()
        place = place.parent if part == ".." else place / part
        if not os.path.lexists(place):
            return
        yield place, place.lstat()
        if place.is_symlink():
            parts += reversed(place.readlink().parts)
            place, links = place.parent, links + 1


def _within(
    directory: Path, seen: set[Path], links: deque[Path]
) -> Iterator[tuple[Path, os.stat_result]]:
    """All below it, unless it has been seen. Its links are added to `links`."""
    if directory in seen or not directory.is_dir():
        return
    seen.add(directory)
    for place in directory.iterdir():
        yield place, (status := place.lstat())
        if stat.S_ISLNK(status.st_mode):
            links.append(place)
        elif stat.S_ISDIR(status.st_mode):
            yield from _within(place, seen, links)


def _open_to_others(status: os.stat_result) -> str:
    if status.st_uid != 0:
        return "does not belong to root"
    # A link's own mode means nothing. What an access list grants shows in the group's bits.
    if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not stat.S_ISLNK(status.st_mode):
        return "may be written by others"
    return ""
