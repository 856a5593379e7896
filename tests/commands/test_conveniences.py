"""Typed values, the camera, the other sampler, completion, the man page and the wallpaper."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import ISOTOP, ROOT, wait_for
from PIL import Image

from isotop import pictures
from isotop._base.errors import UsageError
from isotop._commands.arguments import build_parser, parse
from isotop._display.viewer.rig import Rig
from isotop.cli import main
from isotop.render._camera import Camera, chosen_camera
from isotop.sources import DemoSource
from isotop.views import create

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


@pytest.mark.slow
def test_the_camera_is_that_of_pictures_draw_in_a_picture_and_a_timelapse(tmp_path):
    still, film = tmp_path / "a.png", tmp_path / "a.webp"
    outputs = ["--output", still, "--timelapse", film, "--since", "1h", "--fps", "1"]
    assert main([*SMALL, "--no-legend", "--camera", "200,70,2", *outputs]) == 0
    canyon = create("canyon", demo=True)
    canyon.replay(DemoSource(8, time=0).history(), 0)
    aimed, usual = (
        np.array(pictures.draw(canyon, 160, 90, legend=False, renderer="cpu", **camera), float)
        for camera in ({"yaw": 200, "pitch": 70, "zoom": 2}, {})
    )
    for path in (still, film):
        with Image.open(path) as picture:
            shown = np.array(picture.convert("RGB"))
        above_the_timeline = slice(45)
        errors = [np.abs(shown - each)[above_the_timeline].mean() for each in (aimed, usual)]
        assert errors[0] < errors[1] / 3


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


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_the_wallpaper_recipe_gives_sound_units_and_a_picture(tmp_path):
    recipe = re.search(r"```sh\n(.*?)```", (ROOT / "docs/wallpaper.md").read_text(), re.S)[1]
    command = tmp_path / ".local/bin/isotop"
    command.parent.mkdir(parents=True)
    command.write_text(f'#!/bin/sh\nexec {shlex.join(ISOTOP)} "$@" --width 320\n')
    command.chmod(0o755)
    without_a_manager = "isotop() { :; }; systemctl() { :; }\n"
    home = os.environ | {"HOME": str(tmp_path)}
    subprocess.run(["sh", "-ec", without_a_manager + recipe], env=home, check=True)
    service, timer = sorted((tmp_path / ".config/systemd/user").iterdir())
    service.write_text(service.read_text().replace("%h", str(tmp_path)))
    verdict = subprocess.run(["systemd-analyze", "verify", timer, service], capture_output=True)
    assert verdict.returncode == 0 and b"isotop" not in verdict.stderr, verdict.stderr

    picture = tmp_path / "Pictures/isotop.png"
    picture.write_text("the last one")
    with picture.open() as held_by_the_desktop:
        subprocess.run(shlex.split(service.read_text().partition("ExecStart=")[2]), check=True)
        assert held_by_the_desktop.read() == "the last one"
    assert Image.open(picture).entropy() > 5
