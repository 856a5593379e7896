"""Binary glTF 2.0. The light is painted into the textures, so it looks alike in any viewer."""

import io
import json
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from isotop._display.export.models.block import FACING, Mesh, block, edges
from isotop._numeric.arrays import Array
from isotop._scene import BOTTOM, SPAN, STRATA_ROWS, TOP, Colour, Place, Relief
from isotop.render._daylight import face_light
from isotop.render._frame import Surface
from isotop.render._picking import ground
from isotop.render._shading import LIGHT_RANGE, filtered_strata, shade

_WIDTH_METRES = 0.5
_MESH_DETAIL = 2
_TOP_TEXELS, _SIDE_TEXELS = 2048, 1024
_UNDERSIDE = (44, 33, 38)
#: A landmark's pin: a thin pyramid that stands on its point.
_PIN = Mesh(
    np.array([(0, 0, 0), (1, 1, 9), (-1, 1, 9), (-1, -1, 9), (1, -1, 9)]),
    np.array([(0, 2, 1), (0, 3, 2), (0, 4, 3), (0, 1, 4), (1, 2, 3), (1, 3, 4)]),
)
# glTF's numbers for things.
_FLOAT, _UNSIGNED_INT, _VERTICES, _INDEXES, _CLAMP = 5126, 5125, 34962, 34963, 33071
_UNLIT = "KHR_materials_unlit"


def glb(relief: Relief, landmarks: Sequence[Place]) -> bytes:
    surface, file = shade(relief), _File()
    step = (len(relief.heights) - 1) // (SPAN * _MESH_DETAIL)
    heights = np.ascontiguousarray(surface.heights[::step, ::step])
    land, *sides, underside = block(heights)
    plan = land.points[:, :2] / (SPAN, -SPAN) + 0.5
    parts = [file.textured(land, plan, _top_colours(surface, heights, relief.dip))]
    for mesh, dip, facing in zip(sides, edges(relief.dip), FACING, strict=True):
        along = np.tile(np.linspace(0, 1, len(heights)), 2)
        places = np.column_stack([along, mesh.points[:, 2] / (TOP - BOTTOM)])
        parts.append(file.textured(mesh, places, _side_colours(surface, dip, facing)))
    nodes = [file.node("land", [*parts, file.plain(underside, _UNDERSIDE)])]
    for place in landmarks:
        at = (place.x - SPAN / 2, ground(heights, place.x, place.y) - BOTTOM, place.y - SPAN / 2)
        nodes.append(file.node(place.text, [file.plain(_PIN, place.colour)], translation=at))
    root = file.add("nodes", name="isotop", children=nodes, scale=[_WIDTH_METRES / SPAN] * 3)
    file.add("scenes", nodes=[root])
    return file.packed()


def _top_colours(surface: Surface, heights: Array, dip: Array) -> Array:
    """Finer than the land's grid, so that a cliff has room for its beds."""

    def enlarged(grid: Array) -> Array:
        picture = Image.fromarray(np.ascontiguousarray(grid))
        return np.asarray(picture.resize((_TOP_TEXELS,) * 2, Image.Resampling.BILINEAR))

    rock = _rock(filtered_strata(surface.strata, 2.5), enlarged(heights) + enlarged(dip))
    light, cover = enlarged(surface.paint[..., :3]), enlarged(surface.paint[..., 4:7])
    return rock * light * np.float32(LIGHT_RANGE / 255) + cover


def _side_colours(surface: Surface, dip: Array, facing: tuple[int, int]) -> Array:
    z = np.linspace(BOTTOM, TOP, _SIDE_TEXELS)[:, None]
    bend = np.clip((z - BOTTOM - 4) / 8, 0, 1)  # the plinth is level
    rock = _rock(filtered_strata(surface.strata, _SIDE_TEXELS / (TOP - BOTTOM)), z + dip * bend)
    return rock * face_light(*facing, surface.aspect)


def _rock(strata: Array, z: Array) -> Array:
    rows = ((z - BOTTOM) * (STRATA_ROWS / (TOP - BOTTOM))).astype(np.intp)
    return strata[:, :3].take(rows, axis=0, mode="clip")


class _File:
    """A glTF document and its one buffer. What is added is known by its index."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._document: dict[str, Any] = {
            "asset": {"version": "2.0", "generator": "isotop"},
            "extensionsUsed": [_UNLIT],
            "samplers": [{"wrapS": _CLAMP, "wrapT": _CLAMP}],
            "scene": 0,
        }

    def add(self, kind: str, **fields: Any) -> int:
        self._document.setdefault(kind, []).append(fields)
        return len(self._document[kind]) - 1

    def node(self, name: str, parts: list[dict[str, Any]], **fields: Any) -> int:
        mesh = self.add("meshes", name=name, primitives=parts)
        return self.add("nodes", name=name, mesh=mesh, **fields)

    def plain(self, mesh: Mesh, colour: Colour) -> dict[str, Any]:
        return self._part(mesh, baseColorFactor=[*((value / 255) ** 2.2 for value in colour), 1])

    def textured(self, mesh: Mesh, places: Array, colours: Array) -> dict[str, Any]:
        jpeg = io.BytesIO()
        picture = Image.fromarray(colours.clip(0, 255).astype(np.uint8))
        picture.save(jpeg, "JPEG", quality=90, subsampling=0)
        image = self.add("images", bufferView=self._view(jpeg.getvalue()), mimeType="image/jpeg")
        texture = self.add("textures", source=image, sampler=0)
        part = self._part(mesh, baseColorTexture={"index": texture})
        part["attributes"]["TEXCOORD_0"] = self._vectors(places)
        return part

    def packed(self) -> bytes:
        self.add("buffers", byteLength=len(self._buffer))
        text = json.dumps(self._document).encode()
        text += b" " * (-len(text) % 4)
        chunks = struct.pack("<I4s", len(text), b"JSON") + text
        chunks += struct.pack("<I4s", len(self._buffer), b"BIN") + self._buffer
        return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks

    def _part(self, mesh: Mesh, **colour: Any) -> dict[str, Any]:
        matte = {"metallicFactor": 0, **colour}
        indexes = self.add(
            "accessors",
            bufferView=self._view(mesh.triangles.astype("<u4").tobytes(), target=_INDEXES),
            componentType=_UNSIGNED_INT,
            type="SCALAR",
            count=mesh.triangles.size,
        )
        return {
            # In glTF, y is up and z is south.
            "attributes": {"POSITION": self._vectors(mesh.points[:, [0, 2, 1]] * (1, 1, -1))},
            "indices": indexes,
            "material": self.add("materials", pbrMetallicRoughness=matte, extensions={_UNLIT: {}}),
        }

    def _vectors(self, rows: Array) -> int:
        rows = rows.astype("<f4")
        return self.add(
            "accessors",
            bufferView=self._view(rows.tobytes(), target=_VERTICES),
            componentType=_FLOAT,
            type=f"VEC{rows.shape[1]}",
            count=len(rows),
            min=rows.min(0).tolist(),
            max=rows.max(0).tolist(),
        )

    def _view(self, data: bytes, **fields: int) -> int:
        start = len(self._buffer)
        self._buffer += data + bytes(-len(data) % 4)
        return self.add("bufferViews", buffer=0, byteOffset=start, byteLength=len(data), **fields)
