"""The .glb and the .stl, judged by Khronos's validator and by admesh."""

import io
import json
import re
import shutil
import struct
import subprocess

import numpy as np
import pytest
from helpers import ROOT
from machines import Machine, plot_at
from PIL import Image
from workloads import MACHINES

from isotop import pictures
from isotop._names.naming import HIDDEN, Naming, Rule
from isotop._record.estimate import usual_day
from isotop.views.canyon import Canyon
from isotop.views.river import River

MENDED = (
    "Total disconnected facets",
    "Degenerate facets",
    "Edges fixed",
    "Facets removed",
    "Facets added",
    "Facets reversed",
    "Backwards edges",
    "Normals fixed",
)


def first_canyon(name):
    canyon, first = Canyon(seed=len(name)), MACHINES[name].at(86_400)
    canyon.begin(usual_day(first), first.memory_total, carve=True)
    return canyon


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("admesh"), reason="needs admesh")
@pytest.mark.skipif(not (ROOT / "node_modules/gltf-validator").exists(), reason="needs npm install")
@pytest.mark.parametrize("name", [*MACHINES, "the river"])
def test_the_judges_find_nothing_to_mend(tmp_path, name):
    view = first_canyon(name) if name in MACHINES else River()
    solid, model = tmp_path / "a.stl", tmp_path / "a.glb"
    pictures.save(view, solid)
    pictures.save(view, model)

    told = subprocess.check_output(["admesh", solid], text=True, errors="replace")
    figures = {
        key.strip(): float(n) for key, n in re.findall(r"([A-Z][\w ]+)[:=] *(-?[\d.]+)", told)
    }
    assert {key: figures[key] for key in MENDED} == dict.fromkeys(MENDED, 0)
    assert figures["Number of parts"] == 1
    assert [figures[f"{end} {axis}"] for axis in "XY" for end in ("Min", "Max")] == [0, 100] * 2
    assert figures["Min Z"] == 0 and figures["Volume"] > 100 * 100 * 4
    assert solid.stat().st_size < 10e6

    validate = ["node", ROOT / "tests/display/validate_gltf.js", model]
    issues = json.loads(subprocess.check_output(validate))
    assert (issues["numErrors"], issues["numWarnings"]) == (0, 0), issues


@pytest.fixture(scope="module")
def two_mesas():
    """A tall one in the north-east, and a hidden one in the south-west."""
    machine, canyon = Machine(), Canyon(naming=Naming([Rule("secret", HIDDEN)]))
    tall = machine.start(plot_at(200, 60, "tall"), gib=6)
    machine.start(plot_at(60, 200, "secret"), gib=1)
    canyon.replay(machine.hours(16), 0)
    return canyon, tall


def test_a_solid_is_not_mirrored_and_stands_on_a_flat_base(tmp_path, two_mesas):
    canyon, _ = two_mesas
    pictures.save(canyon, tmp_path / "a.stl")
    facets = np.frombuffer((tmp_path / "a.stl").read_bytes(), "(4,3)<f4,<u2", offset=84)["f0"]
    normals, corners = facets[:, 0], facets[:, 1:]
    assert (corners[normals[:, 2] < -1e-6, :, 2] == 0).all()  # so it prints without supports
    east, north, up = corners[normals[:, 2] > 0].reshape(-1, 3).T
    rows, columns = (np.rint(mm * 2.55).astype(int) for mm in (100 - north, east))
    assert np.corrcoef(up, canyon.heightmap()[rows, columns])[0, 1] > 0.95
    assert up.min() > 3


def test_a_model_is_coloured_and_names_the_landmarks_that_are_not_hidden(tmp_path, two_mesas):
    canyon, tall = two_mesas
    assert len(canyon.scene(1).labels) == 2
    pictures.save(canyon, tmp_path / "a.glb")
    data = (tmp_path / "a.glb").read_bytes()
    (length,) = struct.unpack_from("<I", data, 12)
    document, buffer = json.loads(data[20 : 20 + length]), data[28 + length :]

    def stored(thing):
        view = document["bufferViews"][thing["bufferView"]]
        return buffer[view["byteOffset"] :][: view["byteLength"]]

    land, pin, _ = document["nodes"]
    assert (land["name"], pin["name"]) == ("land", "tall mesa 6.0 GiB")
    x, y, z = pin["translation"]
    assert (x + 127.5, z + 127.5) == tall.cell
    top = document["meshes"][land["mesh"]]["primitives"][0]
    points = np.frombuffer(stored(document["accessors"][top["attributes"]["POSITION"]]), "3<f4")
    assert np.linalg.norm(points - (x, y, z), axis=1).min() < 0.01
    red, green, blue = np.mean(Image.open(io.BytesIO(stored(document["images"][0]))), (0, 1))
    assert red > green > blue > 40
