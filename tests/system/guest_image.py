"""The guest's disk and kernel: built once from image/, and kept in the user's cache."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

_RECIPE = Path(__file__).with_name("image")
#: isotop's dependencies, less OpenGL.
_WHEELS = ("atoparser", "numba", "numpy", "pillow", "platformdirs", "psutil", "shtab", "wcwidth")
_FOR_THE_GUEST = (
    "--python-version=3.11",
    "--only-binary=:all:",
    *(f"--platform=manylinux{version}_x86_64" for version in ("2014", "_2_27", "_2_28")),
)
_PACKAGES = "qemu-system-x86 mmdebstrap debian-archive-keyring e2fsprogs"


def built():
    """The directory of `disk`, `vmlinuz` and `initrd.img`. A changed recipe builds anew."""
    recipe = hashlib.sha256(repr(_WHEELS).encode())
    for name in ("build.sh", "agent.py"):
        recipe.update((_RECIPE / name).read_bytes())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    image = cache / "isotop-test-guest" / recipe.hexdigest()[:12]
    _require("qemu-system-x86_64")
    if not image.exists():
        _require("mmdebstrap")
        _build(image)
    return image


def _require(tool):
    if not shutil.which(tool):
        sys.exit(f"The guest needs {tool}: apt-get install --no-install-recommends {_PACKAGES}")


def _build(image):
    print(f"Building the guest in {image}, as root", file=sys.stderr)
    image.parent.mkdir(parents=True, exist_ok=True)
    as_root = ["sudo"] if os.geteuid() else []
    scratch = Path(tempfile.mkdtemp(dir=image.parent))
    wheels, out = scratch / "wheels", scratch / "out"
    try:
        scratch.chmod(0o755)  # apt downloads as a user of its own
        out.mkdir()
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile"]
        subprocess.run([*pip, f"--target={wheels}", *_FOR_THE_GUEST, *_WHEELS], check=True)
        subprocess.run([*as_root, _RECIPE / "build.sh", wheels, out], check=True)
        out.rename(image)
    finally:
        subprocess.run([*as_root, "rm", "-rf", "--one-file-system", scratch], check=True)


if __name__ == "__main__":
    print(built())
