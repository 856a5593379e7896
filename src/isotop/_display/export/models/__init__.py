"""The block as a 3D model: coloured in a .glb, and as a solid to print in an .stl."""

from pathlib import Path

from isotop._display.export.models.glb import glb
from isotop._display.export.models.stl import stl
from isotop._display.export.output import writing
from isotop._display.export.sharing import landmarks
from isotop.views._protocol import View


def save_model(view: View, path: Path, labels: bool) -> None:
    scene = view.scene(4)
    if path.suffix.lower() == ".stl":
        model = stl(scene.relief)
    else:
        model = glb(scene.relief, landmarks(scene) if labels else ())
    with writing(path) as partial:
        partial.write_bytes(model)
