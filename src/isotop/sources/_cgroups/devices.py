"""Adds up a cgroup's `io.stat`, which lists the same bytes for each layer of a stack of devices."""

import re
from pathlib import Path

_ROW = re.compile(rb"(\d+:\d+) rbytes=(\d{1,20}) wbytes=(\d{1,20})")
#: A loop device's traffic is listed again for the disk that holds its file. The others are memory.
_NO_STORAGE = re.compile(r"(?:loop|zram|ram)\d+")


class Devices:
    def __init__(self, sysfs: Path) -> None:
        self._numbered = sysfs / "dev/block"
        self._disks: dict[bytes, frozenset[str]] = {}

    def traffic(self, io_stat: bytes) -> tuple[int, int]:
        """Bytes read and written."""
        rows = [
            (self._disks_of(number), int(read), int(written))
            for number, read, written in _ROW.findall(io_stat)
        ]
        return _once([row[:2] for row in rows]), _once([row[::2] for row in rows])

    def forget(self) -> None:
        """A device's number may be given to another."""
        self._disks.clear()

    def _disks_of(self, number: bytes) -> frozenset[str]:
        if number not in self._disks:
            self._disks[number] = _disks_under(self._numbered / number.decode())
        return self._disks[number]


def _disks_under(device: Path) -> frozenset[str]:
    """The names of the disks at the bottom of its stack."""
    device = device.resolve()
    if (device / "partition").exists():
        device = device.parent
    if lower := list(device.glob("slaves/*")):
        return frozenset().union(*map(_disks_under, lower))
    return frozenset(() if _NO_STORAGE.fullmatch(device.name) else (device.name,))


def _once(amounts: list[tuple[frozenset[str], int]]) -> int:
    """Of devices that share a disk, the busiest stands for all: a mirror, or a volume's disk."""
    total, counted = 0, frozenset[str]()
    for disks, amount in sorted(amounts, key=lambda each: (-each[1], -len(each[0]))):
        if disks and not disks & counted:
            total, counted = total + amount, counted | disks
    return total
