"""Labels and hiding through the whole program: reports, pictures, the terminal and the past."""

import csv
import io
import json
import shutil
import subprocess
import sys
import zlib

import psutil
import pytest
from helpers import ISOTOP, PATIENCE, ROOT, wait_for
from procfs import MIB, FakeProcfs
from terminals import Terminal

from isotop._names.naming import HIDDEN, Naming, Rule
from isotop._record.location import this_machine
from isotop._scene import Place
from isotop.model import Plot
from isotop.views._canyon.history.captions import Captions

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's /proc")

SECRET = "hunter2-0f-mine"
#: The command, which also says on stderr what text is given to Pillow to draw.
LETTERING = """
import sys
from PIL import ImageFont
from isotop.cli import main
draw = ImageFont.FreeTypeFont.getmask2
def told(font, text, *args, **options):
    print("drawn:", text, file=sys.stderr)
    return draw(font, text, *args, **options)
ImageFont.FreeTypeFont.getmask2 = told
sys.exit(main())
"""
RULES = """
[[plots]]
match = "keepassxc"
hide = true
[[plots]]
match = "acme-*"
label = "=client\\u001b[2J"
"""
CLIENT = "=client\\x1b[2J"


def lettering(tmp_path, *args):
    command = [sys.executable, "-c", LETTERING, "--renderer", "cpu", *map(str, args)]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE)
    assert run.returncode == 0, run.stderr
    return run.stderr


def everything_saved(directory):
    """Each file's bytes, and all that zlib can unpack from anywhere in them."""
    found = []
    for file in directory.iterdir():
        data = file.read_bytes()
        found.append(data)
        at = -1
        while (at := data.find(b"\x78", at + 1)) >= 0:
            try:
                found.append(zlib.decompressobj().decompress(memoryview(data)[at:]))
            except zlib.error:
                continue
    return b"".join(found)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_real_scripts_each_get_their_own_row_and_no_secret_is_saved(
    spawn, isotop, tmp_path, data_dir
):
    python = "import time\nx = b'x' * ({} << 20)\ninput()\nwhile time.process_time() < {}: pass\n"
    python += "print(flush=True)\ninput()"
    node = """const x = Buffer.alloc({} << 20, 1), fs = require('fs');
        const wait = () => fs.readSync(0, Buffer.alloc(1));
        wait(); while (process.cpuUsage().user < {}e6); console.log(); wait();"""
    shell = "read x; i=0; while [ $i -lt 200000 ]; do i=$((i+1)); done; echo; read x"
    scripts = {
        "hungry.py": (sys.executable, python.format(1, 1.0)),
        "leaky.py": (sys.executable, python.format(200, 0.4)),
        "web.js": ("node", node.format(1, 0.8)),
        "cache.js": ("node", node.format(120, 0.3)),
        "nightly.sh": ("sh", shell),
    }
    recorder = spawn([*ISOTOP, "--record", "--sample-ms", 100], stderr=subprocess.PIPE)
    assert b"recording" in recorder.stderr.readline()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0, "cwd": tmp_path}
    children = {"inline": spawn([sys.executable, "-c", f"input() # {SECRET}", SECRET], **pipes)}
    for name, (interpreter, text) in scripts.items():
        (tmp_path / name).write_text(text)
        children[name] = spawn([interpreter, name, f"--token={SECRET}", SECRET], **pipes)
        children[name].stdin.write(b"\n")
    for name in scripts:
        children[name].stdout.readline()

    def rows():
        plots = json.loads(isotop("--report", "--json", "--since", "1h").stdout)["plots"]
        return {name: row for row in plots for name in scripts if name in row["label"].split()}

    truth = {name: psutil.Process(children[name].pid) for name in scripts}
    used = {name: pytest.approx(sum(truth[name].cpu_times()[:2]), abs=0.12) for name in scripts}
    wait_for(lambda: {name: row["cpu_seconds"] for name, row in rows().items()} == used, 30)
    recorder.terminate()
    assert recorder.wait(PATIENCE) == 0
    for name, row in rows().items():
        assert row["name"] == truth[name].name()
        assert row["memory_bytes"] == pytest.approx(truth[name].memory_info().rss, abs=8 * MIB)
    saved = everything_saved(data_dir)
    assert b"leaky.py" in saved
    assert SECRET.encode() not in saved


def test_script_names_can_be_switched_off(isotop, tmp_path, data_dir):
    proc = FakeProcfs(tmp_path / "proc")
    proc.put(7, "python3", cmdline=b"python3\0diary.py\0", cpu=5)
    (tmp_path / "off.toml").write_text("script-names = false")
    flags = ("--procfs", proc.root, "--config", "off.toml")
    isotop("--record", "--canyon-backfill", "--duration", 0, *flags)
    assert json.loads(isotop("--report", "--json").stdout)["plots"][0]["label"] == "python3"
    assert b"diary" not in everything_saved(data_dir)


@pytest.fixture
def office(tmp_path, isotop):
    """The flags that show three recorded hours of a staged machine, under RULES."""
    proc = FakeProcfs(tmp_path / "proc")
    proc.at(3 * 3600)
    vault = "0::/user.slice/app-flatpak-org.keepassxc.KeePassXC-12.scope"
    proc.put(7, "keepassxc", cgroup=vault, memory=4000 * MIB, cpu=3000)
    proc.put(8, "bwrap", cgroup=vault, memory=100 * MIB, cpu=500)
    proc.put(9, "acme-api", memory=3000 * MIB, cpu=2000)
    proc.put(10, "python3", cmdline=b"python3\0acme-etl.py\0", memory=10 * MIB, cpu=100)
    proc.put(11, "python3", cmdline=b"python3\0train.py\0", memory=2500 * MIB, cpu=50)
    recorded = isotop("--record", "--canyon-backfill", "--duration", 0, "--procfs", proc.root)
    assert recorded.returncode == 0, recorded.stderr
    (tmp_path / "rules.toml").write_text(RULES)
    return ["--procfs", str(proc.root), "--config", str(tmp_path / "rules.toml")]


@pytest.mark.parametrize("span", [(), ("--since", "1d")], ids=["whole", "span"])
def test_reports_add_up_what_is_labelled_or_hidden_and_that_can_be_undone(isotop, office, span):
    as_json, as_csv, table = (
        isotop("--report", *span, *office, *form).stdout for form in (["--json"], ["--csv"], [])
    )
    for text in (as_json, as_csv, table):
        assert "train.py" in text
        assert not any(word in text.casefold() for word in ("keepass", "bwrap", "acme", "\x1b"))
    plots = json.loads(as_json)["plots"]
    assert [(row["label"], round(row["cpu_seconds"])) for row in plots[:3]] == [
        (HIDDEN, 3500),
        (CLIENT, 2100),
        ("train.py", 50),
    ]
    rows = list(csv.DictReader(io.StringIO(as_csv)))
    assert [row["label"] for row in rows[:3]] == [HIDDEN, f"'{CLIENT}", "train.py"]
    assert list(rows[0])[7:9] == ["memory_bytes", "label"]

    undone = json.loads(isotop("--report", "--json", *span).stdout)["plots"]
    assert [row["label"] for row in undone[:3]] == ["keepassxc", "acme-api", "KeePassXC: bwrap"]
    assert round(sum(row["cpu_seconds"] for row in undone if row["name"] == "python3")) == 150


@pytest.mark.slow
def test_a_hidden_name_is_drawn_in_no_picture_or_time_lapse(tmp_path, office):
    for output in (["--output", "a.png"], ["--timelapse", "a.gif", "--fps", 1]):
        drawn = lettering(tmp_path, *output, "--width", 800, *office)
        assert HIDDEN in drawn
        assert "train.py" in drawn
        assert not any(word in drawn.casefold() for word in ("keepass", "bwrap", "acme"))


@pytest.mark.slow
def test_the_terminal_searches_and_inspects_by_label_and_never_spells_a_hidden_name(office):
    command = [*ISOTOP, "--display", "terminal", "--renderer", "cpu", *office]
    with Terminal(command, 140, 45) as terminal:
        terminal.shows(f"{HIDDEN} mesa")
        for query, row in ((b"train", "script:train.py"), (b"hidden", "3.9 GiB")):
            terminal.type(b"/" + query)
            terminal.shows(f"Search: {query.decode()}")
            terminal.type(b"\r")
            terminal.until(lambda row=row: "rain in all" in terminal.text and row in terminal.text)
        terminal.type(b"[")
        terminal.shows("the land as it was")
        terminal.type(b"q")
        assert terminal.finish() == 0
    assert not any(word in terminal.output.lower() for word in (b"keepass", b"bwrap", b"acme"))


def test_lands_that_the_first_release_kept_are_named_by_today_s_settings(tmp_path, data_dir):
    files, old = this_machine(), ROOT / "tests/fixtures/format-1"
    data_dir.mkdir()
    shutil.copy(old / "canyon-test.bin", files.land)
    shutil.copy(old / "chronicle-test.sqlite", files.chronicle)
    (tmp_path / "rules.toml").write_text('[[plots]]\nmatch = "/system.slice/*"\nhide = true\n')
    drawn = lettering(tmp_path, "--timelapse", "a.gif", "--width", 800, "--config", "rules.toml")
    assert f"{HIDDEN} mesa" in drawn
    assert "large" not in drawn


def test_a_first_release_label_takes_its_plot_s_name_where_that_can_be_told():
    helper = Plot("/user.slice/app-gnome-firefox-*.scope", "Web Content")
    public, private = Plot("/system.slice/web.service", "node"), Plot("/private", "node")
    naming = Naming([Rule("/private", HIDDEN), Rule("forgotten", "mine")])
    kept = {
        Place("Web Content gorge", 1, 1): "firefox: Web Content gorge",
        Place("node butte 900 MiB", *public.cell): "node (web) butte 900 MiB",
        Place("node mesa 2.1 GiB", *private.cell): f"{HIDDEN} mesa 2.1 GiB",
        Place("node fan", 1, 1): f"{HIDDEN} fan",
        Place("forgotten rain", 1, 1): "mine rain",
    }
    shown = Captions(naming, lambda: [public, helper, private]).shown(kept)
    assert [place.text for place in shown] == list(kept.values())
