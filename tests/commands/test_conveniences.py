"""Typed values, the camera, the other sampler, completion, the man page and the wallpaper."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from helpers import ISOTOP, ROOT, wait_for

from isotop._base.errors import UsageError
from isotop._commands.arguments import build_parser, parse
from isotop._display.viewer.rig import Rig
from isotop._display.viewpoint import chosen_camera
from isotop.cli import main
from isotop.render._camera import Camera

SMALL = ["--demo", "--processes", "8", "--time", "0", "--width", "160", "--renderer", "cpu"]


def test_values_may_begin_with_a_minus_or_hold_a_decimal_comma():
    options = parse(["--report", "--since", "-2h", "--until", "-.5h", "--duration", "1,5"])
    assert (options.since, options.until, options.duration) == ("-2h", "-.5h", 1.5)
    assert parse(["--camera", "-45, 60"]).camera == (-45, 60)


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ("--camera 0,5,1", "for the pitch, give a number from 10 to 90"),
        ("--camera 0,30,1,5", "up to three numbers"),
        ("--camera nan", "for the yaw"),
        ("--duration 1,500", "give a number"),
        ("--report --since --json", "expected one argument"),
        ("--sampler psutil --procfs /proc", "do not combine"),
    ],
)
def test_a_bad_value_is_refused_with_the_reason(words, why):
    with pytest.raises(UsageError, match=why):
        parse(words.split())


def test_a_live_view_keeps_the_chosen_camera_until_it_is_reset():
    rig = Rig((160, 90))
    rig.start_at(chosen_camera((45, 50)))
    rig.set_home(Camera(135, zoom=0.8), at_once=True)
    assert rig.camera == rig.goal == Camera(45, 50, 1)
    rig.reset()
    assert rig.goal == Camera(135, zoom=0.8)


def test_the_psutil_sampler_records_a_busy_process_end_to_end(spawn, isotop, tmp_path):
    recorder = [*ISOTOP[:1], "-X", "importtime", *ISOTOP[1:], "--record", "--sampler", "psutil"]
    with (tmp_path / "log").open("w") as log:
        recording = spawn([*recorder, "--sample-ms", 200], stderr=log)
    wait_for(lambda: "recording to" in (tmp_path / "log").read_text())
    script = tmp_path / "spinner.py"
    script.write_text("import time\nwhile time.process_time() < 0.5: pass\nprint()\ninput()")
    spinner = spawn([sys.executable, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    spinner.stdout.readline()
    recording.terminate()
    assert recording.wait() == 0
    imported = (tmp_path / "log").read_text()
    assert "sources._portable" in imported and "sources._procfs" not in imported
    plots = json.loads(isotop("--report", "--json", "--match", "spinner.py").stdout)["plots"]
    assert sum(plot["cpu_seconds"] for plot in plots) == pytest.approx(0.5, abs=0.15)


def test_bash_completes_flags_choices_and_files(capsys, tmp_path):
    def completions(*words):
        ask = f"COMP_WORDS=(isotop {shlex.join(words)}); COMP_CWORD={len(words)}; _shtab_isotop"
        command = ["bash", "-c", f'{script}\n{ask}; echo "${{COMPREPLY[@]}}"']
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout.split()

    assert main(["--completion", "bash"]) == 0
    script = capsys.readouterr().out
    (tmp_path / "wall.png").touch()
    assert completions("--cam") == ["--camera"]
    assert completions("--sampler", "p") == ["psutil"]
    assert completions("--view", "r") == ["river"]
    assert completions("--output", "w") == ["wall.png"]


@pytest.mark.skipif(not shutil.which("zsh"), reason="needs zsh")
def test_zsh_loads_its_completion(capsys):
    assert main(["--completion", "zsh"]) == 0
    script = 'autoload compinit; compinit -Du; eval "$1"; $precmd_functions; echo $_comps[isotop]'
    command = ["zsh", "-f", "-c", script, "zsh", capsys.readouterr().out]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("_shtab_isotop\n", "")


def test_the_man_page_has_every_flag():
    page = (ROOT / "src/isotop.1").read_text().replace("\\-", "-")
    flags = set(re.findall(r"^  (--[\w-]+)", build_parser().format_help(), re.MULTILINE))
    assert set(re.findall(r"\.TP\n\\fB(--[\w-]+)", page)) == flags, "run `make man`"
