import gc
import os
import shutil
import subprocess
import sys

import pytest
from helpers import ISOTOP, PATIENCE, wait_for
from hypothesis import HealthCheck, settings

from isotop._base.directories import user_directory
from isotop._record import tail_tip

# As the command does for itself, and before any test imports numpy.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(100_000, 20, 20)

settings.register_profile(
    "isotop",
    deadline=None,
    derandomize=True,
    database=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("isotop")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _refuse_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _refuse_skip((yield))


def _refuse_skip(report):
    if report.skipped and os.environ.get("ISOTOP_NO_SKIPS") == "1":
        report.outcome = "failed"
        report.longrepr = f"ISOTOP_NO_SKIPS=1 allows no skip: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_user(tmp_path_factory):
    """Covers fixtures of every scope: none may reach the user's desktop or data."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("DISPLAY", "WAYLAND_DISPLAY", "SWAYSOCK", "SUDO_UID", "SUDO_USER"):
            patch.delenv(name, raising=False)
        # Compiled kernels are shared with the user, also by tests that set HOME.
        patch.setenv("XDG_CACHE_HOME", str(user_directory("cache").parent))
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        yield
    for tail in tmp_path_factory.getbasetemp().rglob("*.tail"):  # as killed recorders leave them
        tail_tip.remove(tail_tip.path_for(tail))


@pytest.fixture(autouse=True)
def data_dir(tmp_path_factory, monkeypatch):
    """Where this test's canyon is saved. It does not exist until something is written."""
    home = tmp_path_factory.mktemp("data")
    monkeypatch.setenv("XDG_DATA_HOME", str(home))
    return home / "isotop"


@pytest.fixture
def isotop(tmp_path):
    """Run the command to its end in tmp_path. `env` is laid over the environment."""

    def run(*args, env=None, **options):
        return subprocess.run(
            [*ISOTOP, *map(str, args)],
            env={**os.environ, **(env or {})},
            capture_output=True,
            text=True,
            **{"cwd": tmp_path, "stdin": subprocess.DEVNULL, "timeout": PATIENCE, **options},
        )

    return run


@pytest.fixture
def spawn():
    """Like subprocess.Popen, but whatever is still running is killed after the test."""
    children = []

    def start(command, env=None, **options):
        options = {"stdin": subprocess.DEVNULL, "env": {**os.environ, **(env or {})}, **options}
        children.append(subprocess.Popen([*map(str, command)], **options))
        return children[-1]

    yield start
    for child in children:
        with child:
            child.kill()


@pytest.fixture(scope="session")
def needs_gl():
    # In a child, because an EGL context would break later windows in this process.
    probe = "from isotop.render._choice import open_renderer; open_renderer('gpu')"
    result = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True)
    if result.returncode:
        pytest.skip(f"needs OpenGL: {result.stderr.strip()[-200:]}")


@pytest.fixture(scope="session")
def xvfb(tmp_path_factory):
    """The DISPLAY of a private X server with a window manager."""
    missing = [tool for tool in ("Xvfb", "openbox", "xdotool", "xprop") if not shutil.which(tool)]
    if missing or sys.platform != "linux":
        pytest.skip(f"needs {', '.join(missing) or 'Linux'}")
    quiet = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    screen = ["-screen", "0", "1920x1200x24", "-nolisten", "tcp", "-noreset"]
    home = tmp_path_factory.mktemp("openbox")
    with subprocess.Popen(
        ["Xvfb", "-displayfd", "1", *screen], stdout=subprocess.PIPE, text=True, **quiet
    ) as server:
        try:
            number = server.stdout.readline().strip()
            assert number, "Xvfb did not start"
            env = {**os.environ, "DISPLAY": f":{number}", "HOME": str(home)}
            # The window manager ends when its server does.
            manager = subprocess.Popen(
                ["openbox", "--startup", f"touch {home}/up"], env=env, **quiet
            )
            wait_for((home / "up").exists, 60)
            yield f":{number}"
        finally:
            server.terminate()
    manager.wait(60)
