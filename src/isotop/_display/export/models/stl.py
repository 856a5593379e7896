"""Binary STL, in millimetres."""

import struct

import numpy as np

from isotop._display.export.models.block import block
from isotop._scene import SPAN, Relief

_WIDTH_MM = 100.0
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("unused", "<u2")])


def stl(relief: Relief) -> bytes:
    """It has a point for each cell, which is about as fine as a printer's nozzle."""
    detail = (len(relief.heights) - 1) // SPAN
    meshes = block(relief.heights[::detail, ::detail])
    corners = np.concatenate([mesh.points[mesh.triangles] for mesh in meshes])
    facets = np.zeros(len(corners), _FACET)
    facets["corners"] = (corners + np.array([SPAN / 2, SPAN / 2, 0])) * (_WIDTH_MM / SPAN)
    first, second, third = facets["corners"].astype(float).transpose(1, 0, 2)
    normals = np.cross(second - first, third - first)
    facets["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True)
    return struct.pack("<80sI", b"isotop, in millimetres", len(facets)) + facets.tobytes()
