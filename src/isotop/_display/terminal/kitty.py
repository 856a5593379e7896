"""Pictures by the Kitty graphics protocol.

Terminals differ in how they implement it. Without a placement id, iTerm2 frees an image that is
only taken off the screen, and WezTerm drops it from a cell that text is written to. iTerm2 takes
placement ids to be unique among all images. Konsole frees nothing, so image ids are used again.
"""

import base64
import contextlib
import itertools
import mmap
import os
import secrets
import zlib

import numpy as np

from isotop._numeric.arrays import Array
from isotop.render._frame import Sprite

try:
    # multiprocessing.shared_memory would start a process that complains of each segment.
    import _posixshmem  # type: ignore[import-not-found]
except ImportError:  # it is private to Python; without it, pictures go inline
    _posixshmem = None

_CHUNK = 4096
_INLINE_QUERY, _SHARED_QUERY = 31, 32
#: Sending to an id takes its old picture off the screen, so two take turns and nothing flickers.
_IMAGES = (7301, 7302)
_FIRST_SPRITE = max(_IMAGES) + 1
#: Below the text, with room for sprites in between.
_DEPTH = -1000


class Kitty:
    def __init__(self) -> None:
        #: What the terminal has proved that it can do.
        self.works = False
        self.shared = False
        self._segment: str | None = None
        self._shown, self._spare = _IMAGES
        #: The sprites that the terminal holds, by the identity of their pixels, with their ids.
        self._held: dict[int, tuple[Array, int]] = {}
        #: The image id and the placement id of each sprite on the screen.
        self._placed: list[tuple[int, int]] = []
        self._highest_image = max(_IMAGES)

    def query(self) -> bytes:
        pixel = bytes(3)
        keys = "a=q,f=24,s=1,v=1"
        inline = _command(f"{keys},i={_INLINE_QUERY},o=z", base64.b64encode(zlib.compress(pixel)))
        return inline + (self._by_memory(f"{keys},i={_SHARED_QUERY}", memoryview(pixel)) or b"")

    def take_reply(self, image: int, ok: bool) -> None:
        if image == _INLINE_QUERY:
            self.works = ok
        elif image == _SHARED_QUERY:
            self.shared = ok

    def show(self, pixels: Array, columns: int, rows: int) -> bytes:
        """Stretch an RGBA picture over the screen, in place of the last one."""
        self._shown, self._spare = self._spare, self._shown
        height, width = pixels.shape[:2]
        keys = f"a=T,q=2,C=1,i={self._shown},p={self._shown},s={width},v={height}"
        keys += f",c={columns},r={rows},z={_DEPTH}"
        picture = None
        if self.shared:
            picture = self._by_memory(f"{keys},f=32", np.ascontiguousarray(pixels).data.cast("B"))
        picture = picture or _inline(f"{keys},f=24", pixels[..., :3].tobytes())
        return b"\x1b[H" + picture + _delete(self._spare)

    def place(self, sprites: tuple[Sprite, ...], cell: tuple[int, int]) -> bytes:
        """Lay sprites over the picture in place of the last ones. Each is sent only once."""
        parts = [_command(f"a=d,d=i,q=2,i={image},p={spot}") for image, spot in self._placed]
        wanted = {id(sprite.pixels) for sprite in sprites}
        parts += [_delete(self._held.pop(key)[1]) for key in self._held.keys() - wanted]
        taken = {image for _, image in self._held.values()}
        unused = (image for image in itertools.count(_FIRST_SPRITE) if image not in taken)
        self._placed = []
        for order, (pixels, x, y) in enumerate(sprites):
            if id(pixels) not in self._held:
                self._held[id(pixels)] = pixels, (image := next(unused))
                self._highest_image = max(self._highest_image, image)
                height, width = pixels.shape[:2]
                keys = f"a=t,q=2,f=32,i={image},s={width},v={height}"
                parts.append(_inline(keys, pixels.tobytes()))
            image = self._held[id(pixels)][1]
            spot, depth = _FIRST_SPRITE + order, _DEPTH + 1 + order
            self._placed.append((image, spot))
            (column, right), (row, down) = divmod(max(x, 0), cell[0]), divmod(max(y, 0), cell[1])
            parts.append(f"\x1b[{row + 1};{column + 1}H".encode())
            parts.append(_command(f"a=p,q=2,C=1,i={image},p={spot},X={right},Y={down},z={depth}"))
        return b"".join(parts)

    def cleanup(self, cut_short: bool) -> bytes:
        """Close a transfer that was cut short, and free the pictures."""
        if not self.works:
            return b""
        numbers = range(min(_IMAGES), self._highest_image + 1)
        self._held, self._placed = {}, []
        return _command("m=0,q=2") * cut_short + b"".join(map(_delete, numbers))

    def release(self) -> None:
        """The terminal removes a segment that it reads. This removes one that it did not."""
        if self._segment:
            with contextlib.suppress(OSError, AttributeError):
                _posixshmem.shm_unlink(self._segment)
            self._segment = None

    def _by_memory(self, keys: str, data: memoryview) -> bytes | None:
        self.release()
        name = f"/isotop-{secrets.token_hex(8)}"
        try:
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
        except (OSError, AttributeError):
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
    """Free it, with all its placements. Given one of them, iTerm2 would keep the image."""
    return _command(f"a=d,d=I,q=2,i={image}")


def _command(keys: str, payload: bytes = b"") -> bytes:
    return b"\x1b_G" + keys.encode() + (b";" + payload if payload else b"") + b"\x1b\\"
