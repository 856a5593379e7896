"""The sources and the meter against real processes."""

import gc
import math
import os
import select
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from helpers import PATIENCE, wait_for
from procfs import MIB, TreeWatcher, Watcher

from isotop.model import Kind
from isotop.sources import _linux, _procfs, live
from isotop.sources._portable import PsutilSource

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's /proc")
both_sources = pytest.mark.parametrize("open_source", [live, PsutilSource])

BURN = "import time\nwhile time.process_time() < {}: pass\n"
RENAME = "import ctypes; ctypes.CDLL(None).prctl(15, {!r}, 0, 0, 0)\n"
#: Runs a shell command when told to, and prints what getrusage says that it cost.
FOREMAN = """
import ctypes, os, resource, subprocess, sys
ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # adopt orphans, as init does
print(flush=True)
input()
subprocess.run(sys.argv[1], shell=True, check=True, stdout=subprocess.DEVNULL)
try:
    while True:
        os.wait()
except ChildProcessError:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, flush=True)
input()
"""


@pytest.fixture
def python(spawn):
    """Start a script, and wait for its first line."""

    def start(script, *args, **options):
        command = [sys.executable, "-S", "-c", textwrap.dedent(script), *args]
        child = spawn(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, **options)
        child.first_line = child.stdout.readline()
        return child

    return start


@pytest.fixture
def job(python, tmp_path):
    """Watch a shell command to its end. Gives the watcher and getrusage's CPU-seconds."""

    def run(command, interval=0.5):
        foreman = python(FOREMAN, command, cwd=tmp_path, env={"MAKEFLAGS": ""})
        watcher = TreeWatcher(foreman.pid)
        watcher.sample()
        foreman.stdin.write(b"\n")
        watcher.sample_until(lambda: select.select([foreman.stdout], [], [], 0)[0], interval)
        return watcher, float(foreman.stdout.readline())

    return run


def tell(child):
    child.stdin.write(b"\n")
    child.stdout.readline()


def loop(count):
    return f"i=0; while [ $i -lt {count} ]; do ls -l /usr/bin >/dev/null; i=$((i+1)); done"


def state_of(pid):
    return psutil.Process(pid).status()


@pytest.mark.slow
@linux
@pytest.mark.skipif(not (shutil.which("make") and shutil.which("gcc")), reason="needs make, gcc")
def test_a_parallel_build_rains_what_getrusage_says_and_most_on_the_compiler(job, tmp_path):
    for number in range(200):
        (tmp_path / f"f{number}.c").write_text(
            "#include <stdio.h>\n#include <stdlib.h>\n"
            f"int f{number}(int n) {{ int s = 0; while (n--) s += rand() % (n + {number});"
            ' return printf("%d", s); }\n'
        )
    (tmp_path / "Makefile").write_text(
        "all: $(patsubst %.c,%.o,$(wildcard *.c))\n%.o: %.c\n\tgcc -O2 -c $<\n"
    )
    watcher, truth = job("make -j2", interval=0.1)
    assert watcher.rain.total() == pytest.approx(truth, rel=0.03)
    assert watcher.rain.most_common(1)[0][0] == "cc1"
    assert watcher.estimated["cc1"] > watcher.rain["cc1"] / 2


@pytest.mark.slow
@linux
def test_a_shell_loop_of_short_commands_rains_what_getrusage_says(job):
    watcher, truth = job(loop(300))
    assert watcher.rain.total() == pytest.approx(truth, rel=0.03)
    assert watcher.estimated.total() > truth / 2


@pytest.mark.slow
@linux
def test_four_nested_shells_count_their_commands_once(job, tmp_path):
    for depth in range(1, 5):
        inner = f"sh {depth + 1}.sh" if depth < 4 else ":"
        (tmp_path / f"{depth}.sh").write_text(f"{loop(40)}\n{inner}\n{loop(40)}\n")
    watcher, truth = job("sh 1.sh")
    assert watcher.rain.total() == pytest.approx(truth, rel=0.03)


@pytest.mark.slow
@linux
def test_a_process_that_exits_keeps_its_last_moments(job, tmp_path):
    (tmp_path / "burn.py").write_text(RENAME.format(b"burner") + BURN.format(2))
    watcher, truth = job(f"'{sys.executable}' -S burn.py; true", interval=0.4)
    assert watcher.rain["burner"] == pytest.approx(truth, rel=0.03)


@linux
def test_a_child_that_ends_as_an_orphan_is_counted_once(python):
    root = python(f"""
        import ctypes, os, time
        ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)
        print(flush=True)
        input()
        go, told = os.pipe()
        if not os.fork():  # stays, so it is the nearest surviving ancestor
            if not os.fork():
                if not os.fork():
                    parent = os.getppid()
                    exec({BURN.format(0.5)!r})
                    print(flush=True)
                    while os.getppid() == parent: time.sleep(0.01)
                    os._exit(0)
                os.read(go, 1)
                os._exit(0)
            os.wait()
            os.close(told)
            os.read(go, 1)
            os._exit(0)
        input()
        os.write(told, b"x")
        os.wait()
        print(flush=True)
        input()
    """)
    watcher = TreeWatcher(root.pid)
    watcher.sample()
    tell(root)
    assert len(watcher.sample()) == 4
    tell(root)
    assert watcher.sample()[root.pid].children_ns > 0.45e9
    assert watcher.rain.total() == pytest.approx(0.5, abs=0.08)


@linux
def test_nine_forked_workers_count_within_a_quarter_of_their_pss(python):
    master = python(
        RENAME.format(b"worker")
        + textwrap.dedent("""
            import os, sys
            shared = b"x" * (200 << 20)
            print(flush=True)
            input()
            for _ in range(8):
                if not os.fork():
                    break
            else:
                print(flush=True)
            sys.stdin.read()
        """)
    )
    watcher = TreeWatcher(master.pid)
    watcher.sample()
    assert watcher.memory("worker") == pytest.approx(200 * MIB, rel=0.1)
    tell(master)
    workers = [psutil.Process(pid).memory_full_info() for pid in watcher.sample()]
    assert len(workers) == 9
    assert sum(worker.rss for worker in workers) > 1800 * MIB
    pss = sum(worker.pss for worker in workers)

    def counted():
        watcher.sample()
        return watcher.memory("worker")

    wait_for(lambda: counted() == pytest.approx(pss, rel=0.25), 60)


@linux
def test_the_direct_reader_agrees_with_psutil(python):
    names = [b"plain", b"a) R 1 (b", b"two\nlines", b"\xff\xfe", "éééééééé".encode(), b""]
    script = """
        import ctypes, os, sys
        ctypes.CDLL(None).prctl(15, bytes.fromhex(sys.argv[1]), 0, 0, 0)
        os.system("ls -lR /usr/share/doc >/dev/null 2>&1")
        ballast = b"x" * (32 << 20)
        print(flush=True)
        input()
    """
    children = [python(script, name.hex()).pid for name in names]
    wait_for(lambda: all(state_of(pid) == psutil.STATUS_SLEEPING for pid in children))
    direct, portable = live(), PsutilSource()
    first, theirs, last = direct.sample(), portable.sample(), direct.sample()

    by_psutil = {process.pid: process for process in theirs.processes}
    steady = {p.pid: p for p in set(first.processes) & set(last.processes) if not p.running}
    assert steady.keys() >= set(children)
    for pid, ours in steady.items():
        other = by_psutil[pid]
        assert other._replace(memory_bytes=ours.memory_bytes, running=False) == ours
    for pid, name in zip(children, names, strict=True):
        assert steady[pid].plot.name.encode("utf-8", "surrogateescape") == name[:15]
        # stat's figure lacks the pages that each core has not yet reported.
        assert steady[pid].memory_bytes == pytest.approx(by_psutil[pid].memory_bytes, rel=0.1)
    assert first.uptime <= theirs.uptime <= last.uptime
    assert first.busy_ns - 1000 <= theirs.busy_ns <= last.busy_ns + 1000
    assert (first.boot, first.cores, first.hidden) == (theirs.boot, theirs.cores, theirs.hidden)
    assert first.memory_total == theirs.memory_total


@pytest.mark.slow
@both_sources
def test_a_newborn_rains_its_whole_life_and_an_elder_only_what_is_new(python, open_source):
    script = BURN.format(0.3) + "print(flush=True)\ninput()"
    python(script)
    watcher = TreeWatcher(os.getpid(), open_source())
    before = watcher.sample()
    newborn = python(script)
    after = watcher.sample()
    mine = after[os.getpid()].cpu_ns - before[os.getpid()].cpu_ns
    assert after[newborn.pid].parent == os.getpid()
    assert watcher.rain.total() - mine / 1e9 == pytest.approx(0.3, abs=0.08)


@linux
@both_sources
def test_exec_moves_a_process_to_a_new_plot_without_its_past(python, open_source):
    child = python(
        BURN.format(0.3) + "print(flush=True); input(); import os; os.execlp('cat', 'cat')"
    )
    watcher = TreeWatcher(child.pid, open_source())
    watcher.sample()
    child.stdin.write(b"\n")
    wait_for(lambda: watcher.sample()[child.pid].plot.name == "cat")
    assert [plot.name for plot in watcher.usage.live_plots] == ["cat"]
    assert watcher.rain.total() < 0.1


@linux
@both_sources
def test_a_zombie_keeps_its_long_name_and_its_plot(spawn, tmp_path, open_source):
    program = tmp_path / "a-name-longer-than-linux-keeps"
    program.symlink_to(shutil.which("sh"))
    child = spawn([program, "-c", "echo; read x"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    child.stdout.readline()
    watcher = Watcher(open_source())
    alive = watcher.sample()[child.pid]
    os.kill(child.pid, signal.SIGKILL)
    wait_for(lambda: state_of(child.pid) == psutil.STATUS_ZOMBIE)
    zombie = watcher.sample()[child.pid]
    assert alive.plot.name == program.name
    assert (zombie.plot, zombie.memory_bytes) == (alive.plot, 0)
    child.wait()
    assert child.pid not in watcher.sample()


@linux
@both_sources
def test_setting_the_clock_does_not_make_old_processes_new(python, monkeypatch, open_source):
    child = python(BURN.format(0.3) + "print(flush=True)\ninput()")
    watcher = TreeWatcher(child.pid, open_source())
    started = watcher.sample()[child.pid].started
    wall, booted = time.time, psutil.boot_time()
    for step in (86_400, -86_400):
        monkeypatch.setattr(time, "time", lambda step=step: wall() + step)
        monkeypatch.setattr(psutil._pslinux, "boot_time", lambda step=step: booted + step)
        assert watcher.sample()[child.pid].started == started
        assert watcher.usage.seconds < PATIENCE
    assert watcher.rain.total() < 0.05


@pytest.mark.parametrize("error", [psutil.AccessDenied(), SystemError()])
def test_one_process_that_psutil_cannot_read_is_counted_and_spoils_nothing(
    python, monkeypatch, error
):
    child = python(BURN.format(0.3) + "print(flush=True)\ninput()")
    source, name = PsutilSource(), psutil.Process.name

    def failing(process):
        if process.pid == child.pid:
            raise error
        return name(process)

    with monkeypatch.context() as patch:
        patch.setattr(psutil.Process, "name", failing)
        denied = source.sample()
    pids = {process.pid for process in denied.processes}
    assert os.getpid() in pids
    assert child.pid not in pids
    assert denied.unreadable >= 1
    assert next(p for p in source.sample().processes if p.pid == child.pid).started < denied.uptime


def test_under_mac_rules_a_program_in_a_bundle_belongs_to_the_bundle(spawn, tmp_path):
    program = tmp_path / "Big.app/Contents/Small.app/helper"
    program.parent.mkdir(parents=True)
    shutil.copy("/bin/bash", program)
    child = spawn([program, "-c", "echo; read x"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    if not child.stdout.readline():
        pytest.skip("this system does not run copies of its own programs")
    found = Watcher(PsutilSource(mac_rules=True)).sample()[child.pid]
    kind = Kind.SESSION if os.getuid() >= 500 else Kind.SYSTEM
    assert (found.plot, found.kind) == ((f"/{kind}/Big.app", "helper"), kind)


@linux
@pytest.mark.parametrize("reaped", [False, True])
def test_a_sleeper_is_not_read_until_it_runs_or_loses_its_parent(python, monkeypatch, reaped):
    # Under its own name, it has no plot-mates whose shared memory could be taken for its own.
    script = RENAME.format(b"sleeper%d" % reaped) + textwrap.dedent("""
        import os
        if not os.fork():
            print(os.getpid(), flush=True)
            input()
            ballast = b"x" * (64 << 20)
            print(flush=True)
            input()
        os.wait()
    """)
    parent = python(script)
    sleeper = int(parent.first_line)
    watcher, paths, read = Watcher(), [], _linux.OpenFiles.read

    def noting(files, path, *rest):
        paths.append(path)
        return read(files, path, *rest)

    monkeypatch.setattr(_procfs, "_REVIEW_SECONDS", 1e6)
    monkeypatch.setattr(_linux.OpenFiles, "read", noting)

    def is_skipped():
        paths.clear()
        return sleeper in watcher.sample() and f"/proc/{sleeper}/stat" not in paths

    wait_for(is_skipped)
    parent.kill()
    os.waitid(os.P_PID, parent.pid, os.WEXITED | (0 if reaped else os.WNOWAIT))
    assert watcher.sample()[sleeper].parent == psutil.Process(sleeper).ppid() != parent.pid
    wait_for(is_skipped)
    tell(parent)
    wait_for(lambda: state_of(sleeper) == psutil.STATUS_SLEEPING)
    assert watcher.sample()[sleeper].memory_bytes > 60 * MIB


@linux
@both_sources
def test_a_process_whose_main_thread_has_ended_keeps_its_memory(python, open_source):
    child = python(
        RENAME.format(b"headless")
        + textwrap.dedent("""
            import threading
            def hold():
                ballast = b"x" * (400 << 20)
                print(flush=True)
                input()
            threading.Thread(target=hold).start()
            ctypes.CDLL(None).pthread_exit(None)
        """)
    )
    wait_for(lambda: state_of(child.pid) == psutil.STATUS_ZOMBIE)
    found = Watcher(open_source()).sample()[child.pid]
    assert found.memory_bytes == pytest.approx(400 * MIB, rel=0.05)
    assert found.plot.name == "headless"


@linux
def test_large_forked_workers_are_estimated_without_walking_their_pages(python, monkeypatch):
    master = python(
        RENAME.format(b"large")
        + textwrap.dedent("""
            import os, sys
            shared = b"x" * (800 << 20)
            if os.fork() and os.fork():
                print(flush=True)
            sys.stdin.read()
        """)
    )
    watcher, paths, read = TreeWatcher(master.pid), [], _linux.read
    monkeypatch.setattr(_linux, "read", lambda path, limit: paths.append(path) or read(path, limit))
    pids = list(watcher.sample())
    assert len(pids) == 3
    assert not {f"/proc/{pid}/smaps_rollup" for pid in pids} & set(paths)
    pss = sum(psutil.Process(pid).memory_full_info().pss for pid in pids)
    assert watcher.memory("large") == pytest.approx(pss, rel=0.1)


@linux
def test_sampling_imports_nothing_heavy():
    script = (
        "import sys; from isotop.sources import live, _backfill; live().sample();"
        "assert not {'numba', 'numpy', 'psutil', 'hashlib', 'subprocess'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, timeout=PATIENCE)


def test_a_dormant_process_is_looked_at_again_when_it_works_or_is_waited_for(python, monkeypatch):
    monkeypatch.setattr(_procfs, "_DORMANT_SECONDS", -1)
    monkeypatch.setattr(_procfs, "_SWEEP_SECONDS", 1e9)
    monkeypatch.setattr(_procfs, "SETTLING_SECONDS", 0)
    worker = python(
        """
        import time
        print(flush=True)
        input()
        while time.process_time() < 0.5: pass
        print(flush=True)
        input()
        """
    )
    source = live()
    for _ in range(3):
        source._swept = -math.inf
        source.sample()
    assert str(worker.pid) not in source._active
    tell(worker)
    (shown,) = (each for each in source.sample().processes if each.pid == worker.pid)
    assert shown.cpu_ns >= 0.45e9

    monkeypatch.setattr(_procfs, "_UNEXPLAINED_NS", 1e18)
    source._active = {str(os.getpid()): source._watched[str(os.getpid())]}
    worker.kill()
    worker.wait()
    assert worker.pid not in [each.pid for each in source.sample().processes]


@linux
@pytest.mark.parametrize("threads", [3, _procfs._MOST_GUESSES + 1])
def test_new_processes_are_found_among_new_threads_which_are_not_taken_for_any(python, threads):
    source, found, ids = live(), set(), set()
    source.sample()
    for _ in range(threads):
        with ThreadPoolExecutor(1) as pool:
            ids.add(pool.submit(threading.get_native_id).result())
    child = python("print(flush=True); input()")
    with ThreadPoolExecutor(1) as pool:
        ids.add(pool.submit(threading.get_native_id).result())
        for _ in range(2):
            found |= {each.pid for each in pool.submit(source.sample).result().processes}
    assert child.pid in found
    assert not ids & found


@linux
def test_few_files_are_held_open_and_none_once_their_process_or_the_source_has_gone(
    spawn, monkeypatch
):
    def held():
        gc.collect()
        return psutil.Process().num_fds() - before

    crowd, before = [spawn(["sleep", "60"]) for _ in range(_procfs._MOST_OPEN_FILES)], 0
    monkeypatch.setattr(_procfs, "SETTLING_SECONDS", 60)  # so that all are read each time
    before, source = held(), live()
    # Any other process might end meanwhile, and leave a gap until the next sample.
    names, admit = {str(child.pid) for child in crowd}, type(source)._admit_newcomers
    monkeypatch.setattr(type(source), "_admit_newcomers", lambda it, new: admit(it, new & names))
    for _ in range(2):
        pids = {each.pid for each in source.sample().processes}
    assert pids >= {child.pid for child in crowd}
    assert held() == _procfs._MOST_OPEN_FILES
    for child in crowd:
        child.kill()
        child.wait()
    source.sample()
    links = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    assert not {f"/proc/{child.pid}/stat" for child in crowd}.intersection(links)
    del source
    assert held() == 0
