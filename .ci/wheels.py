"""Checks that a plain install takes only wheels, on every platform and Python that isotop supports.

It needs uv, whose resolver evaluates markers for the target, and it asks the package index.
"""

import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent / "pyproject.toml"
PYTHONS = ("3.11", "3.12", "3.13", "3.14", "3.15")
TARGETS = {
    "x86_64-manylinux_2_28": PYTHONS,
    "aarch64-manylinux_2_28": PYTHONS,
    "aarch64-apple-darwin": PYTHONS,
    "x86_64-apple-darwin": PYTHONS[:3],  # numba went no further
}


def resolve(platform: str, python: str, *flags: str) -> set[str]:
    command = ["uv", "pip", "compile", str(PROJECT), "--quiet", "--no-header", "--no-annotate"]
    command += ["--python-platform", platform, "--python-version", python, *flags]
    return set(subprocess.check_output(command, text=True).split())


def is_sound(platform: str, python: str) -> bool:
    try:
        wheels = resolve(platform, python, "--only-binary", ":all:")
        # Left to itself, an installer prefers a newer source archive to an older wheel.
        compiled = resolve(platform, python) - wheels
    except subprocess.CalledProcessError:
        print(f"{platform:24} {python}  FAILS to resolve")
        return False
    window = any(pin.startswith("moderngl==") for pin in wheels)
    verdict = f"WOULD COMPILE {' '.join(sorted(compiled))}" if compiled else "wheels only"
    print(f"{platform:24} {python}  {verdict}, {'with' if window else 'without'} the window")
    return not compiled


if __name__ == "__main__":
    verdicts = [is_sound(name, python) for name in TARGETS for python in TARGETS[name]]
    sys.exit(not all(verdicts))
