import json
import os
import re
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
from helpers import ISOTOP, PATIENCE, ROOT
from PIL import Image

from isotop import __version__, views
from isotop._base.check import Check
from isotop._commands import arguments
from isotop.cli import main
from isotop.views.canyon import Canyon

SMALL_DEMO = ("--demo", "--time", "1", "--processes", "30", "--width", "320")
NUMBERS = [
    *("--time", "--processes", "--demo-cores", "--canyon-rate", "--width", "--height", "--fps"),
    *("--sample-ms", "--duration", "--benchmark", "--save-interval", "--river-m", "--river-n"),
    *("--river-k", "--river-uplift", "--river-drop"),
]


def refusal(capsys, status, *args):
    assert main([*map(str, args)]) == status
    out, err = capsys.readouterr()
    assert out == ""
    assert re.fullmatch(r"isotop: .+\n", err), err
    return err


def imports_of(isotop, *args):
    result = isotop(*args, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.returncode == 0, result.stderr[-500:]
    return result.stdout, set(re.findall(r"\| +(\w+)$", result.stderr, re.MULTILINE))


@pytest.mark.parametrize("flag", NUMBERS)
def test_a_bad_number_gets_one_line_with_the_range(capsys, flag):
    for value in ("nan", "inf", "-inf", "-1", "1e99", "9" * 5000, "", "two", "1\n2"):
        line = refusal(capsys, 2, "--demo", f"{flag}={value}")
        assert re.search(rf"{flag}: give a .*number from \S+ to \S+, not", line)


@pytest.mark.parametrize(
    ("args", "cure"),
    [
        ("--view gorge", "canyon, river"),
        ("--views canyon,", "canyon, river"),
        ("--view river --views canyon", "add it"),
        ("--renderer fast", "gpu"),
        ("--ouput a.png", "did you mean --output"),
        ("--width", "expected one argument"),
        ("--width 159", "160 to 7680"),
        ("--json", "--report"),
        ("--report --json --csv", "drop one"),
        ("--processes 5", "--demo"),
        ("--since 2h", "--report"),
        ("--report --since teatime", "teatime"),
        ("--report --since 90 min", "quotes"),
        ("--demo --record", "drop one"),
        ("--views river --record", "--views"),
        ("--view river --at 2h", "--view canyon"),
        ("--output a.tiff", ".png"),
        ("--heightmap a.jpg", "end it in .png"),
        ("--output a.png --heightmap ./a.png", "different names"),
    ],
)
def test_a_usage_error_exits_2_and_names_the_cure(capsys, monkeypatch, tmp_path, args, cure):
    monkeypatch.chdir(tmp_path)
    assert cure in refusal(capsys, 2, *args.split())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("flag", ["--output", "--heightmap"])
def test_an_unwritable_output_is_refused_before_any_work(capsys, monkeypatch, tmp_path, flag):
    monkeypatch.delattr(views, "create")
    (tmp_path / "folder.png").mkdir()
    assert "no such file" in refusal(capsys, 1, "--demo", flag, tmp_path / "missing/a.png")
    assert "is a directory" in refusal(capsys, 1, "--demo", flag, tmp_path / "folder.png")


def test_a_failed_run_leaves_an_existing_output_as_it_was(capsys, tmp_path):
    (tmp_path / "a.png").write_bytes(b"precious")
    assert "nowhere" in refusal(
        capsys, 1, "--procfs", tmp_path / "nowhere", "--heightmap", tmp_path / "a.png"
    )
    assert (tmp_path / "a.png").read_bytes() == b"precious"


def test_with_no_desktop_and_no_terminal_one_line_says_what_else_to_do(isotop, data_dir):
    result = isotop()
    assert result.returncode == 1
    assert re.fullmatch(r"isotop: .*--output.*--record.*\n", result.stderr)
    assert not data_dir.exists()


@pytest.mark.slow
def test_without_opengl_auto_falls_back_and_gpu_says_so(isotop, tmp_path):
    (tmp_path / "moderngl.py").write_text("raise ImportError('libGL.so.1: cannot open')")
    broken = {"PYTHONPATH": str(tmp_path)}
    result = isotop(*SMALL_DEMO, "--renderer", "gpu", "--output", "a.png", env=broken)
    assert result.returncode == 1
    assert re.fullmatch(r"isotop: .*OpenGL.*--renderer cpu.*\n", result.stderr)
    assert isotop(*SMALL_DEMO, "--output", "a.png", env=broken).returncode == 0
    assert Image.open(tmp_path / "a.png").size == (320, 180)


@pytest.mark.parametrize(
    ("flag", "text"),
    [("--help", "--canyon-rate"), ("--version", __version__), ("--list-views", "canyon\nriver\n")],
)
def test_quick_questions_import_nothing_slow(isotop, flag, text):
    out, modules = imports_of(isotop, flag)
    assert text in out
    assert "argparse" in modules
    assert not modules & {"numpy", "sqlite3", "subprocess"}


def test_a_report_of_the_saved_canyon_imports_no_numba(isotop, data_dir):
    assert main(["--record", "--duration", "0.2"]) == 0
    out, modules = imports_of(isotop, "--report", "--json")
    recorded = json.loads(isotop("--report", "--json", "--since", "1h").stdout)["model_seconds"]
    assert json.loads(out)["model_seconds"] == pytest.approx(recorded)
    assert recorded >= 0.19
    assert "sqlite3" in modules
    assert not modules & {"numpy", "numba"}


@pytest.mark.slow
def test_the_same_arguments_give_the_same_bytes_and_headless_flags_combine(
    isotop, tmp_path, data_dir
):
    reports = []
    for run, seed in (("a", "1"), ("b", "2")):
        outputs = ("--output", f"{run}.png", "--heightmap", f"{run}-h.png", "--report", "--json")
        result = isotop(*SMALL_DEMO, *outputs, env={"PYTHONHASHSEED": seed})
        assert result.returncode == 0, result.stderr
        reports.append(json.loads(result.stdout))
    assert reports[0] == reports[1]
    assert reports[0]["model_seconds"] == 6 * 3600 + 600
    assert (tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes()
    assert (tmp_path / "a-h.png").read_bytes() == (tmp_path / "b-h.png").read_bytes()
    heights = Image.open(tmp_path / "a-h.png")
    assert (heights.mode, heights.size) == ("I;16", (256, 256))
    assert len(np.unique(heights)) > 256
    assert not data_dir.exists()


def test_a_headless_run_samples_for_its_duration_and_saves_nothing(capsys, data_dir):
    began = time.time()
    assert main(["--report", "--json", "--duration", "0.3", "--sample-ms", "100"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert 0.29 <= report["model_seconds"] <= time.time() - began
    assert sum(plot["memory_bytes"] for plot in report["plots"]) > 0
    assert not data_dir.exists()


@pytest.mark.slow
def test_a_failed_check_is_printed_and_exits_1(capsys, monkeypatch):
    checks = [Check("sound", 1.05, 1, 0.1), Check("broken", float("nan"), 1, 0.1)]
    monkeypatch.setattr(Canyon, "checks", lambda self: checks)
    assert main(["--check", "--json"]) == 1
    out, err = capsys.readouterr()
    assert [(row["measured"], row["passed"]) for row in json.loads(out)] == [
        (1.05, True),
        (None, False),
    ]
    assert "broken" in err
    checks.pop()
    assert main(["--check"]) == 0
    assert capsys.readouterr().out.splitlines()[1].split() == ["sound", "1.05", "1", "0.1", "pass"]


def test_a_closed_pipe_is_not_an_error_worth_a_word():
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run([*ISOTOP, "--list-views"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, b"")


def test_a_demo_time_lapse_covers_the_first_day_unless_told_otherwise():
    args = arguments.parse(["--demo", "--timelapse", "a.gif", "--canyon-rate", "100"])
    assert 6 * 3600 + 100 * args.time == 24 * 3600
    assert arguments.parse(["--demo", "--timelapse", "a.gif", "--time", "3"]).time == 3


def test_the_manual_lists_every_flag_and_no_other():
    rows = re.findall(
        r"^\| (`--.*?) \| ", (ROOT / "docs/command-line.md").read_text(), re.MULTILINE
    )
    flags = set(re.findall(r"^  (--[\w-]+)", arguments.build_parser().format_help(), re.MULTILINE))
    assert set(re.findall(r"--[\w-]+", " ".join(rows))) == flags | {"--help"}


#: It is run with nothing on PATH, and so with no Node.
SAVE_ALL = """
import sys
from isotop import cli, pictures, views
canyon, name = views.create("canyon"), sys.argv[1]
for suffix in ("jpg", "webp"):
    pictures.save(canyon, f"{name}.{suffix}", 320, 180, renderer="cpu")
for suffix in ("html", "glb", "stl"):
    pictures.save(canyon, f"{name}.{suffix}")
small = "--demo --processes 8 --time 0 --width 160 --fps 1 --renderer cpu"
sys.exit(cli.main([*small.split(), "--turntable", "--timelapse", f"{name}.gif"]))
"""


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_wheel_and_a_git_install_render_the_demo_outside_the_checkout(tmp_path):
    def call(*command, **env):
        result = subprocess.run(
            command,
            cwd=tmp_path,
            env={**os.environ, **env},
            capture_output=True,
            text=True,
            timeout=3 * PATIENCE,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    source = tmp_path / "source"
    shutil.copytree(ROOT / "src", source / "src")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@localhost")
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--no-verify", "-m", "All"]):
        call(*git, *words)
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", source)
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--no-compile")
    origins = {"wheel": next(tmp_path.glob("dist/*.whl")), "git": f"git+{source.as_uri()}"}
    for name, origin in origins.items():
        site = tmp_path / name
        call(sys.executable, "-m", "pip", "install", *offline, "--target", site, origin)
        env = {"PYTHONPATH": str(site)}
        found = call(sys.executable, "-c", "import isotop; print(isotop.__file__)", **env)
        assert found.startswith(str(site))
        assert (site / "share/man/man1/isotop.1").exists()
        call(
            site / "bin/isotop", *SMALL_DEMO, "--renderer", "cpu", "--output", f"{name}.png", **env
        )
        assert not list(site.rglob("*.nb?"))
        call(sys.executable, "-c", SAVE_ALL, name, PATH="", **env)
    for suffix in ("png", "jpg", "webp", "html", "glb", "stl", "gif"):
        wheel, git = ((tmp_path / f"{name}.{suffix}").read_bytes() for name in origins)
        assert wheel == git and len(git) > 1000
    assert np.asarray(Image.open(tmp_path / "git.png")).std() > 20
