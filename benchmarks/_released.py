"""An earlier release, taken from git, to measure beside this code."""

import atexit
import compileall
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

RELEASE = "fce643a"


@cache
def released(release: str = RELEASE) -> dict[str, str]:
    """The environment in which isotop is that release."""
    folder = tempfile.mkdtemp(prefix="isotop-released-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    archive = ["git", "-C", str(Path(__file__).parent.parent), "archive", release, "src"]
    packed = subprocess.run(archive, capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=packed, check=True)
    compileall.compile_dir(folder, quiet=1)
    return {"PYTHONPATH": f"{folder}/src"}
