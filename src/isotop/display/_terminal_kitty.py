"""Pictures by the Kitty graphics protocol."""

import _posixshmem
import base64
import contextlib
import mmap
import os
import secrets
import zlib

import numpy as np

from isotop._arrays import Array

_CHUNK = 4096
_INLINE_QUERY, _SHARED_QUERY = 31, 32
#: Sending to an id takes its old picture off the screen, so two take turns and nothing flickers.
_IMAGES = (7301, 7302)
#: Below text, and below cells that have a background colour.
_DEPTH = -(1 << 30) - 1


class Kitty:
    def __init__(self) -> None:
        #: What the terminal has proved that it can do.
        self.works = False
        self.shared = False
        self._segment: str | None = None
        self._shown, self._spare = _IMAGES

    def query(self) -> bytes:
        pixel = bytes(3)
        keys = "a=q,f=24,s=1,v=1"
        inline = _command(f"{keys},i={_INLINE_QUERY},o=z", base64.b64encode(zlib.compress(pixel)))
        return inline + (self._by_memory(f"{keys},i={_SHARED_QUERY}", memoryview(pixel)) or b"")

    def hear(self, image: int, ok: bool) -> None:
        if image == _INLINE_QUERY:
            self.works = ok
        elif image == _SHARED_QUERY:
            self.shared = ok

    def show(self, pixels: Array, columns: int, rows: int) -> bytes:
        """Stretch an RGBA picture over the screen, in place of the last one."""
        self._shown, self._spare = self._spare, self._shown
        height, width = pixels.shape[:2]
        keys = f"a=T,q=2,C=1,i={self._shown},s={width},v={height},c={columns},r={rows},z={_DEPTH}"
        picture = None
        if self.shared:
            picture = self._by_memory(f"{keys},f=32", np.ascontiguousarray(pixels).data.cast("B"))
        picture = picture or _inline(f"{keys},f=24", pixels[..., :3].tobytes())
        return b"\x1b[H" + picture + _delete(self._spare)

    def farewell(self) -> bytes:
        """Close a transfer that was cut short, and free the pictures."""
        if not self.works:
            return b""
        return _command("m=0,q=2") + b"".join(map(_delete, _IMAGES))

    def release(self) -> None:
        """The terminal removes a segment that it reads. This removes one that it did not."""
        if self._segment:
            with contextlib.suppress(OSError):
                _posixshmem.shm_unlink(self._segment)
            self._segment = None

    def _by_memory(self, keys: str, data: memoryview) -> bytes | None:
        self.release()
        name = f"/isotop-{secrets.token_hex(8)}"
        try:
            # multiprocessing.shared_memory would start a process that complains of each segment.
            descriptor = _posixshmem.shm_open(name, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o600)
            self._segment = name
            try:
                os.ftruncate(descriptor, len(data))
                if hasattr(os, "posix_fallocate"):  # else a full /dev/shm is a bus error
                    os.posix_fallocate(descriptor, 0, len(data))
                with mmap.mmap(descriptor, len(data)) as memory:
                    memory[:] = data
            finally:
                os.close(descriptor)
        except OSError:
            self.release()
            self.shared = False
            return None
        return _command(f"{keys},t=s,S={len(data)}", base64.b64encode(name.encode()))


def _inline(keys: str, data: bytes) -> bytes:
    payload = base64.b64encode(zlib.compress(data, 1))
    return b"".join(
        _command(
            f"{'q=2' if start else keys + ',o=z'},m={int(start + _CHUNK < len(payload))}",
            payload[start : start + _CHUNK],
        )
        for start in range(0, len(payload), _CHUNK)
    )


def _delete(image: int) -> bytes:
    return _command(f"a=d,d=I,q=2,i={image}")


def _command(keys: str, payload: bytes = b"") -> bytes:
    return b"\x1b_G" + keys.encode() + (b";" + payload if payload else b"") + b"\x1b\\"
