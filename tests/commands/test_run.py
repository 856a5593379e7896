"""isotop -- COMMAND and --pid, on real processes."""

import json
import os
import pty
import re
import select
import shutil
import signal
import subprocess
import sys

import builds
import psutil
import pytest
from helpers import ISOTOP, PATIENCE, wait_for
from machines import Machine

from isotop import history
from isotop._exchange import from_run
from isotop._record.meter import Meter
from isotop._record.tree_exits import TreeExits
from isotop.cli import main
from isotop.model import Kind, Plot, Process, Snapshot

BURN = "import time\nwhile time.process_time() < {}: pass"
#: Runs a command, waits for every orphan too, and writes down the kernel's total for them all.
ORACLE = """
import contextlib, ctypes, os, resource, subprocess, sys
ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)
subprocess.call(sys.argv[1:])
with contextlib.suppress(ChildProcessError):
    while os.wait(): pass
usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
with open("total.txt", "w") as file:
    print(sum(each.ru_utime + each.ru_stime for each in usages), file=file)
os._exit(0)
"""
linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets orphans be adopted")


def burner(seconds):
    return [sys.executable, "-c", BURN.format(seconds)]


def wait_until_it_samples(measuring):
    """On a busy machine, isotop may take longer to start than a short command does to end."""
    is_sampled = re.compile(r"/proc/\d+/io").fullmatch
    wait_for(lambda: any(is_sampled(it.path) for it in psutil.Process(measuring.pid).open_files()))


def report_of(isotop, *words):
    result = isotop("--report", "--json", *words)
    return json.loads(result.stdout), result


@linux
@pytest.mark.skipif(not (shutil.which("gcc") and shutil.which("make")), reason="needs gcc and make")
@pytest.mark.parametrize("sampler", ["auto", pytest.param("psutil", marks=pytest.mark.slow)])
def test_a_build_and_then_a_growing_job_beside_a_bystander(isotop, spawn, tmp_path, sampler):
    builds.write_project(tmp_path, 12)
    (tmp_path / "bystander.py").write_text("while True: pass")
    spawn([sys.executable, tmp_path / "bystander.py"])
    script = f"make -s -j4 && {sys.executable} grower.py"
    command = [sys.executable, "-c", ORACLE, "sh", "-c", script]
    report, result = report_of(isotop, "--sampler", sampler, "--", *command)
    total = float((tmp_path / "total.txt").read_text())
    assert report["command"]["cpu_seconds"] == pytest.approx(report["cpu_seconds"])
    assert report["cpu_seconds"] == pytest.approx(total, rel=0.01)
    by_name = {row["label"].split()[-1]: row for row in report["plots"]}
    seconds, kibibytes = map(float, (tmp_path / "grower.txt").read_text().split())
    assert by_name["grower.py"]["cpu_seconds"] == pytest.approx(seconds, rel=0.1)
    cc1 = sum(row["cpu_seconds"] for row in report["plots"] if row["name"] == "cc1")
    assert cc1 == pytest.approx(builds.gccs_account(tmp_path)["cc1"], rel=0.1)
    # The oracle, the shell and the job are there at once.
    assert 1 <= report["command"]["peak_memory_bytes"] / (kibibytes * 1024) <= 1.05
    assert "bystander" not in result.stdout + result.stderr
    built, grown = (
        [*map(float, re.search(rf"{name}.* ([\d.]+) s to ([\d.]+) s", result.stderr).groups())]
        for name in ("cc1", "grower.py")
    )
    assert built[0] < built[1] <= grown[0] < grown[1] <= report["command"]["wall_seconds"] + 0.05


@linux
def test_orphans_and_new_sessions_count_and_survivors_are_told_of(spawn, tmp_path):
    (tmp_path / "burn.py").write_text(BURN.format(0.4) + "\nprint('done', flush=True)")
    burn = f"{sys.executable} burn.py"
    script = f"( ({burn} &); setsid -f {burn} ) | cat; sleep 0.2; setsid -f sleep 3 >&- 2>&-"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [*ISOTOP, "--export", "run.gz", "--", "sh", "-c", f"read go; {script}"]
    measuring = spawn(command, cwd=tmp_path, text=True, **pipes)
    wait_until_it_samples(measuring)
    printed, told = measuring.communicate("\n")
    assert (measuring.returncode, printed) == (0, "done\ndone\n")
    assert "1 process is still running" in told
    run = history.open(tmp_path / "run.gz")
    assert 0.8 <= run.command.cpu_seconds <= 0.9
    assert run.totals()[0].label == "burn.py"


def test_a_run_is_a_history_that_keeps_no_argument_and_leaves_no_record(isotop, tmp_path, data_dir):
    write = (
        "import os; f = open('out', 'wb'); f.write(bytes(8 << 20)); f.flush(); os.fsync(f.fileno())"
    )
    command = [sys.executable, "-c", f"{write}\n{BURN.format(1.2)}", "secret"]
    assert isotop("--export", "run.gz", "--", *command).returncode == 0
    assert not data_dir.exists()
    assert b"secret" not in subprocess.check_output(["gzip", "-dc", tmp_path / "run.gz"])
    report, _ = report_of(isotop, "--open", "run.gz")
    assert report["command"]["status"] == 0
    assert report["command"]["cpu_seconds"] == pytest.approx(1.2, abs=0.1)
    assert report["plots"][0]["memory_bytes"] > 1 << 20
    headers = history.open(tmp_path / "run.gz")._history.outline().headers
    assert len(headers) >= 2
    assert all(header.end - header.start <= 1 or header.seconds > 1 for header in headers)


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["sh", "-c", "exit 7"], 7),
        (["sh", "-c", "kill -9 $$"], 137),
        (["no-such-command"], 127),
        ([""], 127),
        (["./plain.txt"], 126),
        (["./no-shebang", "5"], 5),
    ],
)
def test_the_exit_status_is_a_shells(isotop, tmp_path, command, status):
    (tmp_path / "plain.txt").touch()
    (tmp_path / "no-shebang").write_text("exit $1")
    (tmp_path / "no-shebang").chmod(0o700)
    result = isotop("--", *command)
    assert (result.returncode, result.stdout, "Traceback" in result.stderr) == (status, "", False)


@linux
def test_the_command_has_the_same_input_environment_files_and_signals(tmp_path):
    probe = "cat; env; ls /proc/self/fd; cut -d' ' -f5,6 /proc/$$/stat; "
    probe += "exec grep -E '^Sig(Blk|Ign)' /proc/self/status"
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": os.environ.get("PYTHONPATH", ""), "LANG": "C"}
    env["XDG_CONFIG_HOME"] = str(tmp_path)
    plain, measured = (
        subprocess.run([*prefix, "sh", "-c", probe], input=b"a\0b", env=env, capture_output=True)
        for prefix in ([], [*ISOTOP, "--"])
    )
    assert measured.stdout == plain.stdout
    assert plain.stdout.startswith(b"a\0b")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGALRM])
def test_a_signal_to_isotop_reaches_the_command_once(spawn, number):
    code = f"""
import signal, sys, time
signal.signal({number}, lambda *_: print("got", flush=True))
print("ready", flush=True)
sys.stdin.read()
sys.exit(9)"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    child = spawn([*ISOTOP, "--", sys.executable, "-c", code], start_new_session=True, **pipes)
    assert child.stdout.readline() == b"ready\n"
    child.send_signal(number)
    assert child.stdout.readline() == b"got\n"
    assert (child.communicate()[0], child.returncode) == (b"", 9)


class Shell:
    """An interactive bash on a real pty."""

    def __init__(self, spawn):
        self.master, slave = pty.openpty()
        login = "import os, signal as s; s.signal(2, s.SIG_DFL); os.login_tty(0); "
        login += "os.execlp('bash', 'bash', '--norc', '-i')"
        env = {"PS1": "prompt> ", "TERM": "xterm", "HISTFILE": "/dev/null"}
        spawn([sys.executable, "-c", login], env, stdin=slave, stdout=slave, stderr=slave)
        os.close(slave)
        self._unread = ""
        self.until("prompt> ")

    def until(self, wanted, typed=""):
        """Type, and give what is shown up to the wanted text."""
        os.write(self.master, typed.encode())
        while wanted not in self._unread:
            assert select.select([self.master], [], [], PATIENCE)[0], self._unread
            self._unread += os.read(self.master, 4096).decode()
        before, _, self._unread = self._unread.partition(wanted)
        return before


FULL_SCREEN = """
import curses, itertools, signal
def main(screen):
    presses = itertools.count(1)
    signal.signal(signal.SIGINT, lambda *_: print(f"interrupt {next(presses)};", flush=True))
    screen.addstr("the whole screen")
    while (key := screen.getch()) != ord("q"):
        print(f"\\rkey {key};", end="", flush=True)
curses.wrapper(main)
"""


@pytest.mark.parametrize("prefix", ["", f"{' '.join(ISOTOP)} --"], ids=["alone", "measured"])
def test_under_a_pty_it_behaves_as_without_isotop(spawn, tmp_path, prefix):
    (tmp_path / "full.py").write_text(FULL_SCREEN)
    shell = Shell(spawn)
    shell.until("the whole screen", f"{prefix} {sys.executable} {tmp_path}/full.py\n")
    shell.until("\rkey 120;", "x")
    shell.until("interrupt 1;", "\x03")
    # The terminal is put in order before the shell has it back.
    assert "\x1b[?1049l" in shell.until("Stopped", "\x1a")
    shell.until("prompt> ")
    shell.until("the whole screen", "fg\n")
    assert "interrupt 2" not in shell.until("key 121;", "y")
    shell.until("prompt> ", "q")
    shell.until("status 0;", 'echo "status $?;"\n')
    shell.until("begun", f"{prefix} sh -c 'echo beg''un; exec sleep 100'\n")
    shell.until("prompt> ", "\x03")
    shell.until("status 130;", 'echo "status $?;"\n')
    os.close(shell.master)


def test_the_command_runs_to_its_end_if_measuring_fails_or_isotop_is_killed(spawn, tmp_path):
    script = "echo ready; sleep 0.5; echo finished; exit 4"
    broken = "import isotop.cli as c, isotop._record.meter as m; m.Meter.measure = None; c._run()"
    result = subprocess.run(
        [sys.executable, "-c", broken, "--", "sh", "-c", script], capture_output=True
    )
    assert (result.returncode, result.stdout) == (4, b"ready\nfinished\n")
    assert result.stderr.startswith(b"isotop: the command is not measured")
    child = spawn([*ISOTOP, "--", "sh", "-c", script], stdout=subprocess.PIPE)
    child.stdout.readline()
    child.kill()
    assert child.stdout.read() == b"finished\n"


@pytest.mark.parametrize(
    "flags",
    [
        ["--output", "no/such/folder.png"],
        ["--output", "a.tiff"],
        ["--export", "no/such/folder"],
        ["--timelapse", "a.avi"],
        ["--report", "--since", "never"],
        ["--demo"],
        ["--pid", "1"],
        ["--duration", "5"],
        ["--match", "cc1"],
        ["--since", "1s"],
        ["--no-fit"],
    ],
)
def test_a_bad_flag_is_refused_before_the_command_starts(isotop, tmp_path, flags):
    result = isotop(*flags, "--", "touch", "ran")
    assert result.returncode in (1, 2)
    assert (len(result.stderr.splitlines()), (tmp_path / "ran").exists()) == (1, False)


def test_nothing_heavy_is_imported_before_the_command_starts(tmp_path):
    code = "import os, sys, isotop.cli as c; "
    code += "os.fork = lambda: print(*sys.modules, flush=True) or os._exit(0); c._run()"
    flags = ["--output", "a.png", "--timelapse", "a.gif", "--export", "a.gz", "--", "true"]
    loaded = subprocess.check_output([sys.executable, "-c", code, *flags], cwd=tmp_path, text=True)
    assert not {"numpy", "PIL", "sqlite3", "psutil"} & set(loaded.split())
    assert "isotop._base.child" in loaded.split()


@linux
def test_work_that_a_known_client_leaves_to_its_daemon_is_told_of(isotop, spawn, tmp_path):
    shutil.copy(shutil.which("cat"), tmp_path / "docker")
    daemon = spawn(burner(1.5), stdout=subprocess.PIPE)
    result = isotop("--", "./docker", stdin=daemon.stdout)
    assert "docker leaves its work to Docker's daemon, which is not counted" in result.stderr


@linux
@pytest.mark.parametrize("ending", ["by itself", "Ctrl-C"])
def test_a_running_process_is_measured_from_now_on_with_its_children(spawn, ending):
    child = f"import subprocess; subprocess.call({burner(0.5)}); print(flush=True); input()"
    code = f"{BURN.format(0.4)}\nprint(flush=True); input(); {child}"
    process = spawn([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    measuring = spawn([*ISOTOP, "--pid", process.pid, "--report", "--json"], **pipes)
    wait_until_it_samples(measuring)
    os.write(process.stdin.fileno(), b"\n")
    process.stdout.readline()
    if ending == "Ctrl-C":
        measuring.send_signal(signal.SIGINT)
    else:
        process.kill()
    command = json.loads(measuring.communicate()[0])["command"]
    assert (measuring.returncode, command["status"]) == (0, None)
    assert command["cpu_seconds"] == pytest.approx(0.52, abs=0.06)


def test_a_program_can_run_a_command_and_keeps_its_own_children(spawn, capfd):
    own = spawn(["sh", "-c", "exit 3"])
    run = history.run([*burner(0.3)])
    assert run.command.cpu_seconds == pytest.approx(0.32, abs=0.05)
    assert sum(row.cpu_seconds for row in run.totals()) == pytest.approx(run.command.cpu_seconds)
    assert capfd.readouterr().err == ""
    assert main(["--report", "--json", "--", "sh", "-c", "exit 6"]) == 6
    assert json.loads(capfd.readouterr().out)["command"]["status"] == 6
    assert own.wait() == 3
    with pytest.raises(FileNotFoundError):
        history.run(["no-such-command"])
    with pytest.raises(TypeError, match="command"):
        history.run("make -j8")


@pytest.mark.parametrize("children_counters", [True, False], ids=["Linux", "macOS"])
def test_the_total_is_exact_with_or_without_counters_for_children(children_counters):
    make, cc1, tenth = Plot("/", "make"), Plot("/", "cc1"), 10**8
    meter, used = Meter(exits=TreeExits(children_counters)), {make: 0, cc1: 0}
    for step in range(32):  # each compiler runs for three intervals, and is seen twice
        reaped, age = min(step // 3, 10) * 3 * tenth, step % 3
        processes = [Process(1, make, Kind.SESSION, 0, 0, children_ns=(step == 31) * reaped)]
        if step < 31:
            processes.append(Process(2, make, Kind.SESSION, 0, 1, 0, 1, reaped * children_counters))
        if age and step < 30:
            processes.append(
                Process(10 + step // 3, cc1, Kind.SESSION, age * tenth, 1, step - age, 2, 0, True)
            )
        for plot, amounts in meter.measure(Snapshot(step, step, tuple(processes))).cpu.items():
            used[plot] += amounts.cpu_ns
    assert used == {make: 0, cc1: 30 * tenth}


def test_a_long_run_is_sampled_less_and_less_often():
    class Source:
        stand_in, machine_busy_ns = Process(1, Plot("/", "job"), Kind.SESSION, 0, 0), None
        cores = 2
        sample = staticmethod(lambda: machine.sample())

    class Ending:
        is_set = staticmethod(lambda: machine.uptime > 1800)
        wait = staticmethod(lambda seconds: waits.append(seconds) or not machine.run(seconds))

    machine, waits = Machine(), []
    machine.start(Plot("/", "job"), 1)
    from_run.Run(Source(), None).follow(Ending())
    assert waits[0] == 0.1
    assert waits[-1] == pytest.approx(3, abs=0.1)


def test_a_brief_runs_history_ends_when_the_command_did(isotop):
    report, _ = report_of(isotop, "--", "true")
    assert report["model_seconds"] == pytest.approx(report["command"]["wall_seconds"], abs=0.025)


@pytest.mark.parametrize("command", [["sleep"], ["sh", "nap.sh"], ["./nap.sh"], ["sh", "main.sh"]])
def test_a_command_too_brief_to_see_has_the_plot_of_one_that_is_seen(isotop, tmp_path, command):
    (tmp_path / "nap.sh").write_text("#!/bin/sh\nsleep $1; exit")
    (tmp_path / "nap.sh").chmod(0o755)
    shutil.copy(tmp_path / "nap.sh", tmp_path / "main.sh")  # which is named after its folder
    brief, seen = (
        {(plot["cgroup"], plot["name"]) for plot in report["plots"]}
        for report, _ in (report_of(isotop, "--", *command, seconds) for seconds in ("0", "0.7"))
    )
    assert brief
    assert brief <= seen
    assert len({name for _, name in seen}) == len(seen)


def test_what_was_used_between_samples_is_the_users_too(isotop):
    report, _ = report_of(isotop, "--by", "user", "--", "true")
    assert [row["label"] for row in report["plots"]] == [psutil.Process().username()]


def test_a_file_to_compare_with_that_is_no_history_is_refused_before_the_command(isotop, tmp_path):
    (tmp_path / "notes").write_text("milk\n")
    result = isotop("--report", "--against", "notes", "--", "touch", "ran")
    assert result.returncode
    assert "notes" in result.stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("mebibytes", [0, 60])
def test_a_peak_between_samples_is_told_whatever_the_size_of_isotops_parent(mebibytes):
    # The kernel hands a parent's peak down through exec, so isotop's own seems to be this one.
    large = "import os, sys; b'x' * (200 << 20); os.execv(sys.argv[1], sys.argv[1:])"
    brief = [sys.executable, "-c", f"b'x' * ({mebibytes} << 20)"] if mebibytes else ["true"]
    command = [sys.executable, "-c", large, *ISOTOP, "--report", "--json", "--", *brief]
    peak = json.loads(subprocess.check_output(command))["command"]["peak_memory_bytes"]
    if mebibytes:
        assert mebibytes <= peak / 2**20 < mebibytes + 15
    else:  # it is unknown, unless a sample happened to catch it
        assert peak is None or 0 < peak < 5 << 20


#: Three workers are forked from 80 MiB, and do something once they are past their first seconds.
FORKS = """
import os, time
held, workers = bytearray(b"x") * (80 << 20), []
for name in "abc":
    if not (pid := os.fork()):
        {at_once}
        time.sleep(3.5)
        {later}
        os.kill(os.getpid(), 19)
    workers.append(pid)
for pid in workers:
    os.waitpid(pid, os.WUNTRACED)
time.sleep(3)
rollups = [open(f"/proc/{{pid}}/smaps_rollup").read() for pid in (os.getpid(), *workers)]
rows = [line.split() for each in rollups for line in each.splitlines()]
print(sum(int(row[1]) for row in rows if row[0] == "Pss:"), file=open("pss.txt", "w"))
for pid in workers:
    os.kill(pid, 9)
"""


@linux
@pytest.mark.slow
@pytest.mark.parametrize(
    ("at_once", "later"),
    [("", "for i in range(0, len(held), 4096): held[i] = 1"), ("rename(name)", "")],
    ids=["copied on write", "renamed"],
)
def test_forked_workers_count_what_they_share_once(isotop, tmp_path, at_once, later):
    rename = "def rename(name): open('/proc/self/comm', 'w').write(name)"
    (tmp_path / "forks.py").write_text(rename + FORKS.format(at_once=at_once, later=later))
    report, _ = report_of(isotop, "--", sys.executable, "forks.py")
    pss = int((tmp_path / "pss.txt").read_text()) << 10
    # Until PSS is read, the interpreter's own pages count in full.
    assert pss * 0.95 <= report["command"]["peak_memory_bytes"] <= pss + (20 << 20)


@linux
def test_writes_that_are_set_against_a_deleted_file_are_told_of(isotop, tmp_path):
    (tmp_path / "old").write_bytes(bytes(30 << 20))
    write = "dd if=/dev/zero of=new bs=1M count=20 conv=fsync status=none"
    told = isotop("--", "sh", "-c", f"{write}; rm old").stderr
    # The kernel may have written the old file out meanwhile, and then nothing is set against it.
    amounts = re.findall(r"(\d+) MiB (?:written|more)", told)
    assert sum(map(int, amounts)) == pytest.approx(20, abs=1), told


@linux
@pytest.mark.slow
def test_children_whom_nobody_waits_for_are_told_of(isotop):
    start = f"import signal, subprocess, time; signal.signal(17, 1); subprocess.call({burner(0.5)})"
    assert (
        "never waited for" in isotop("--", sys.executable, "-c", f"{start}; time.sleep(2)").stderr
    )
    waits = f"import subprocess, time; subprocess.call({burner(0.5)}); time.sleep(1)"
    assert "never waited for" not in isotop("--", sys.executable, "-c", waits).stderr


@linux
def test_a_summary_that_cannot_be_printed_costs_no_output(tmp_path):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        subprocess.run([*ISOTOP, "--export", tmp_path / "run.gz", "--", "true"], stderr=full)
    assert history.open(tmp_path / "run.gz").command.status == 0


@pytest.mark.slow
def test_a_part_of_a_run_does_not_pass_for_all_of_it(isotop, tmp_path):
    isotop("--export", "run.gz", "--", "sleep", "3")
    whole, parts = history.open(tmp_path / "run.gz").command, []
    for since in ("1s", "1h"):
        isotop("--open", "run.gz", "--since", since, "--export", "part.gz")
        parts.append(history.open(tmp_path / "part.gz").command)
    assert parts[0].status is None and parts[0].wall_seconds < whole.wall_seconds - 0.5
    assert parts[1] == whole
    assert re.search(r": \d+\.\d s recorded", isotop("--open", "run.gz", "--report").stdout)
