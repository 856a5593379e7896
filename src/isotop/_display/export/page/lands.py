"""A lit land, packed for the page's script."""

import base64
import io
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

from isotop._numeric.arrays import Array
from isotop._scene import SPAN, Relief
from isotop.model import Plot
from isotop.render._shading import shade
from isotop.views._protocol import Regions


def packed_relief(relief: Relief, fine: bool) -> dict[str, Any]:
    """Only the last land is `fine`. Light is painted on, so rounded heights hardly show."""
    surface = shade(relief)
    quality, steps = (80, 16) if fine else (66, 4)
    detail = (len(relief.heights) - 1) // SPAN
    return {
        "heights": grid(surface.heights, steps),
        "dip": grid(relief.dip[:: 3 * detail, :: 3 * detail], 16),
        "light": webp(surface.paint[..., :3], quality - 5, fine),
        "cover": webp(surface.paint[..., 4:7], quality, fine),
        "strata": grid(surface.strata[:, :3].T, 1),
    }


def packed_regions(regions: Regions, key_of: Callable[[Plot], int]) -> dict[str, Any]:
    names = [
        {
            "title": each.title,
            "plot": None if each.plot is None else key_of(each.plot),
            "colour": each.colour,
        }
        for each in regions.names
    ]
    return {"regions": names, "owners": grid(regions.grid, 1)}


def grid(values: Array, steps: int) -> dict[str, Any]:
    """In `steps` to a unit. Each is stored as its miss from the plane through its three earlier
    neighbours, with the sign in the lowest bit; all low bytes come first, and are deflated."""
    whole = np.pad(np.rint(values * steps).astype(np.int32), ((1, 0), (1, 0)))
    misses = np.diff(np.diff(whole, axis=0), axis=1).ravel()
    folded = ((misses << 1) ^ (misses >> 31)).astype("<u2")
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    data = packer.compress(folded.view(np.uint8).reshape(-1, 2).T.tobytes()) + packer.flush()
    return {"width": values.shape[1], "steps": steps, "data": base64.b64encode(data).decode()}


def webp(pixels: Array, quality: int, slowly: bool = True, **options: Any) -> str:
    file, picture = io.BytesIO(), Image.fromarray(np.ascontiguousarray(pixels))
    picture.save(file, "WEBP", quality=quality, method=3 if slowly else 1, **options)
    return base64.b64encode(file.getvalue()).decode()
