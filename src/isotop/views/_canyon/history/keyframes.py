"""The land and its labels, packed small enough to keep hundreds. Only for looking at."""

import json
import struct
import zlib
from typing import NamedTuple

import numpy as np

from isotop._base.inflating import inflated
from isotop._base.units import SIZE
from isotop._geology.canyon.grid import KINDS, LOWEST
from isotop._numeric.arrays import Array
from isotop._scene import HOME_ASPECT, Aspect, Place
from isotop.views._canyon.landscape import Landscape

_CELLS = SIZE * SIZE
#: In model heights. One step is a three-hundredth of a cell's width on screen.
_STEP = 1 / 20_000
#: Sediment is stored as its square root, so that the thin edge of a fan keeps its shape.
_SEDIMENT_STEP = 1 / 500
#: Discharge is stored as its logarithm, from this many cores up.
_LEAST_FLOW = 1e-4
_FLOW_STEPS_PER_DOUBLING = 10
#: The aspect, with its yaw in whole degrees, and the rock's seed.
_LOOK = struct.Struct("<H?I")


class KeptLand(NamedTuple):
    wall: float
    landscape: Landscape
    labels: tuple[Place, ...]


def pack(landscape: Landscape, labels: tuple[Place, ...], squeeze: bool) -> bytes:
    """`squeeze` takes over twice as long, for under half the size."""
    wet = np.flatnonzero(landscape.discharge >= _LEAST_FLOW)
    flow = np.zeros(_CELLS, np.uint8)
    doublings = np.log2(landscape.discharge.ravel()[wet] / _LEAST_FLOW)
    flow[wet] = np.minimum(doublings * _FLOW_STEPS_PER_DOUBLING + 1.5, 255)
    sediment = np.sqrt(np.maximum(landscape.sediment, 0)) * np.float32(1 / _SEDIMENT_STEP)
    parts = [
        json.dumps(labels).encode(),
        _smooth(landscape.height - LOWEST),
        _smooth(landscape.lift),
        _smooth(landscape.water),
        _sparse(np.minimum(sediment + 0.5, 255).astype(np.uint8).transpose(2, 0, 1)),
        _sparse(flow),
        (landscape.receivers.ravel()[wet] - wet).astype("<i2").tobytes(),
        _LOOK.pack(round(landscape.aspect.yaw), landscape.aspect.sun_on_right, landscape.rock_seed),
    ]
    body = b"".join(len(part).to_bytes(4) + part for part in parts)
    # The grids repeat only in runs, so searching for other matches would be wasted.
    packer = zlib.compressobj(int(squeeze), strategy=zlib.Z_RLE)
    return packer.compress(body) + packer.flush()


def unpack(wall: float, packed: bytes) -> KeptLand:
    """Raises ValueError if it is not a keyframe."""
    try:
        body, parts = inflated(packed), []
        while body:
            end = 4 + int.from_bytes(body[:4])
            parts.append(body[4:end])
            body = body[end:]
        places, height, lift, water, sediment, flow, turns, *look = parts
        # Older keyframes end before it.
        yaw, sun_on_right, rock_seed = _LOOK.unpack(*look) if look else (*HOME_ASPECT[:2], 0)
        labels = tuple(
            Place(text, x, y, tuple(rgb), *rest) for text, x, y, rgb, *rest in json.loads(places)
        )
    except (zlib.error, struct.error, TypeError) as error:
        raise ValueError("not a keyframe") from error
    steps = _dense(flow, _CELLS).astype(np.float32)
    discharge = (steps > 0) * _LEAST_FLOW * np.exp2((steps - 1) / _FLOW_STEPS_PER_DOUBLING)
    receivers = np.arange(_CELLS, dtype=np.int32)
    receivers[steps > 0] += np.frombuffer(turns, "<i2")
    depths = _dense(sediment, KINDS * _CELLS).reshape(KINDS, SIZE, SIZE).transpose(1, 2, 0)
    landscape = Landscape(
        _unsmooth(height) + np.float32(LOWEST),
        _unsmooth(lift),
        np.square(np.ascontiguousarray(depths, np.float32) * np.float32(_SEDIMENT_STEP)),
        _unsmooth(water),
        discharge.astype(np.float32).reshape(SIZE, SIZE),
        receivers.clip(0, _CELLS - 1).reshape(SIZE, SIZE),
        Aspect(float(yaw), sun_on_right),
        rock_seed,
    )
    return KeptLand(wall, landscape, labels)


def _smooth(grid: Array) -> bytes:
    """What each cell differs by from the plane through three neighbours: mostly one small byte."""
    steps = np.clip(grid * (1 / _STEP) + 0.5, 0, 32767).astype(np.int16)
    steps[1:] -= steps[:-1].copy()
    steps[:, 1:] -= steps[:, :-1].copy()
    zigzag = ((steps << 1) ^ (steps >> 15)).astype("<i2")
    return _sparse(zigzag.view(np.uint8).reshape(-1, 2).T)


def _unsmooth(packed: bytes) -> Array:
    low, high = _dense(packed, 2 * _CELLS).reshape(2, SIZE, SIZE).astype(np.int32)
    zigzag = high << 8 | low
    steps = ((zigzag >> 1) ^ -(zigzag & 1)).cumsum(axis=0).cumsum(axis=1).astype(np.int16)
    return steps * np.float32(_STEP)


def _sparse(values: Array) -> bytes:
    """Leaves out each run of 16 bytes that are all zero."""
    runs = np.ascontiguousarray(values).reshape(-1, 16)
    halves = runs.view(np.uint64)
    used = (halves[:, 0] | halves[:, 1]) != 0
    return np.packbits(used).tobytes() + runs.compress(used, axis=0).tobytes()


def _dense(packed: bytes, count: int) -> Array:
    runs = np.zeros((count // 16, 16), np.uint8)
    used = np.unpackbits(np.frombuffer(packed, np.uint8, len(runs) // 8)).astype(bool)
    runs[used] = np.frombuffer(packed, np.uint8, offset=len(runs) // 8).reshape(-1, 16)
    return runs.ravel()
