"""Logs give back what was used, or say what they leave out."""

import gzip
import itertools
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
import zlib
from collections import Counter

import pytest
from chronicles import zone  # noqa: F401
from helpers import PATIENCE, wait_for
from logged_workload import (
    FORMS,
    MIB,
    Beat,
    Row,
    Workload,
    atop_raw,
    atop_text,
    beats,
    pidstat_json,
    pidstat_text,
)
from logs import START, Read

from isotop import history
from isotop._base.errors import Failure
from isotop.model import Kind

pytestmark = pytest.mark.usefixtures("zone")
GIB = 1 << 30
DOUBT = "could not be true of this machine"
every_form = pytest.mark.parametrize("form", FORMS)


@pytest.fixture
def logged(saved):
    return lambda write, run, **how: saved(b"".join(FORMS.get(write, write)(run, **how)))


def written(read):
    return {name: total.written_bytes for name, total in read.totals.items() if total.written_bytes}


def with_late_stamps(run, chance):
    """No two in a row, and none at the ends, where nothing could tell of them."""
    listed = [n for n, beat in enumerate(run) if n and any(any(row[2:6]) for row in beat.rows)]
    for number in listed[2:-2:4]:
        late = chance.choice([(0, 1), (run[number].seconds * 2 // 5,)])
        run[number] = run[number]._replace(late=late)
    return run


def assert_totals_come_back(form, seed, file):
    chance, workload = random.Random(seed), Workload(seed)
    stop, restart = sorted(chance.sample(range(14, 26), 2))
    is_cut, is_appended = chance.random() < 0.6, chance.random() < 0.6
    runs = [(0, stop), (restart, 40)][: 1 + is_appended] if is_cut or is_appended else [(0, 40)]
    logs = [list(FORMS[form](with_late_stamps(workload.beats(*run), chance))) for run in runs]
    whole = [number for first, last in runs for number in range(first + 1, last + 1)]
    if is_cut:
        places = [m.end() for m in re.finditer(rb"(?s)[^\n](?=[^\n]{2})", logs[0][-1])]
        logs[0][-1] = logs[0][-1][: chance.choice(places)]
        whole.remove(stop)
    if form == "atop" and is_appended:
        del logs[1][0]  # it goes on under the first header
    file.write_bytes(b"".join(itertools.chain(*logs)))

    try:
        read = Read(file)
    except Failure as refusal:
        assert "lone sample" in str(refusal) or "none was active" in str(refusal)
        assert sum(any(workload.truth[number].values()) for number in whole) <= len(runs)
        return
    said = " ".join(read.remarks)
    assert bool(re.search("cut short|ends within", said)) == is_cut
    least = sum((workload.truth[number] for number in whole), Counter())
    most = least + (workload.truth[stop] if is_cut else Counter())
    got = Counter({name: seconds * 100 for name, seconds in read.cpu.items()})
    got["read"] = sum(total.read_bytes or 0 for total in read.totals.values())
    got["written"] = sum(total.written_bytes or 0 for total in read.totals.values())
    if is_appended and "pidstat" in form:  # a parent's counters tell of bytes from between the runs
        between = sum(workload.truth[stop : restart + 1], Counter())
        most += {name: between[name] for name in ("read", "written")}
        least -= workload.unseen[restart + 1]
    if "may be from before the log" in said:
        least -= next(filter(None, workload.unseen))
    if "lone sample" in said:  # which is all that its run lists
        lone = ([it for it in workload.truth[a + 1 : b + 1] if any(it.values())] for a, b in runs)
        least -= sum((listed[0] for listed in lone if 0 < len(listed) <= 1 + is_cut), Counter())
    for name in ("db", "etl", "writer", "read", "written"):
        # pidstat gives hundredths of a per cent, and of a KiB a second.
        rounding = workload.seconds * (600 if name in ("read", "written") else 0.1)
        rounding *= "pidstat" in form
        assert least[name] - rounding - 0.01 <= got[name] <= most[name] + rounding + 0.01, name
    assert set(read.cpu) <= {"db", "etl", "writer", "sh", "bash"} or not is_appended


@every_form
@pytest.mark.parametrize("seeds", [range(8), pytest.param(range(8, 60), marks=pytest.mark.slow)])
def test_a_known_workload_comes_back(form, seeds, tmp_path):
    for seed in seeds:
        print("seed", seed)
        assert_totals_come_back(form, seed, tmp_path / "log")


@pytest.mark.slow
def test_a_real_writer_under_three_shells_gives_its_bytes_once(spawn, tmp_path):
    if not (shutil.which("atop") and shutil.which("pidstat")):
        pytest.skip("needs atop and sysstat")
    name, env = f"w{os.getpid()}", {"ATOPACCT": "", "LC_ALL": "C", "S_TIME_FORMAT": "ISO"}
    (tmp_path / f"{name}sh").symlink_to("/bin/sh")
    (tmp_path / f"{name}py").symlink_to(os.path.realpath(sys.executable))
    (tmp_path / "write").write_text(
        "import os\n"
        "with open('out', 'wb') as file:\n"
        "    while input():\n"
        "        file.write(bytes(16 << 20)); file.flush(); os.fsync(file.fileno())\n"
        "    file.write(bytes(8 << 20))\n"
    )
    command = f"./{name}py -SB write"
    for level in range(3):
        (tmp_path / f"{level}").write_text(f"{command}; read line")
        command = f"./{name}sh {level}"
    raw, files = tmp_path / "raw", [tmp_path / "wide", tmp_path / "plain"]
    loggers = [spawn(["atop", "-w", raw, "1"], env)]
    for file, form in zip(files, ("-h -H -urd", "-urd"), strict=True):
        with file.open("w") as out:
            loggers.append(spawn(["pidstat", *form.split(), "-G", name, "1"], env, stdout=out))

    def wait_for_a_sample():
        sizes = {file: file.stat().st_size for file in (raw, *files)}
        wait_for(lambda: all(file.stat().st_size > sizes[file] for file in sizes))
        time.sleep(0.3)

    wait_for(raw.exists)
    wait_for_a_sample()
    wait_for_a_sample()
    shell = spawn(command.split(), cwd=tmp_path, stdin=subprocess.PIPE, text=True, bufsize=1)
    for line in ("more", "more", "", "", ""):  # then the writer ends, and two of the shells
        print(line, file=shell.stdin, flush=True)
        wait_for_a_sample()
    wait_for_a_sample()
    with open(f"/proc/{shell.pid}/io") as counters:  # noqa: PTH123
        gross, cancelled = map(int, re.findall(r"write_bytes: (\d+)", counters.read()))
    kernels = gross - cancelled
    for logger in loggers:
        logger.send_signal(signal.SIGTERM)
        logger.wait(PATIENCE)
    if kernels < 40 * MIB:
        pytest.skip("needs a temporary folder on a disk")

    files.append(tmp_path / "text")
    command = ["atop", "-r", raw, "-P", "PRG,PRC,PRM,PRD"]
    files[-1].write_bytes(subprocess.check_output(command, env=os.environ | env))
    for file in (raw, *files):
        totals = [total for total in Read(file).totals.values() if name in total.plot.name]
        assert sum(it.written_bytes or 0 for it in totals) == pytest.approx(kernels, rel=0.1), file
        assert sum(it.written_bytes or 0 for it in totals if "py" in it.plot.name) > 28 * MIB, file


@every_form
def test_a_childs_last_bytes_are_its_own_and_a_bystanders_stay(form, logged):
    def sample(shell, *more):
        return [Row(5, "db", 600, 0, 900 * MIB), Row(10, "bash", 1, 0, shell * MIB), *more]

    dd = Row(20, "dd", 300, 0, 600 * MIB, parent=10, started=START + 70)
    read = Read(logged(form, beats(sample(0), sample(0, dd), sample(700), sample(0))))
    assert written(read) == pytest.approx({"db": 3600 * MIB, "dd": 700 * MIB}, rel=1e-4)
    assert ("does not tell parents" in " ".join(read.remarks)) == ("pidstat" in form)


@every_form
def test_like_jobs_in_a_row_are_not_taken_for_each_others_parents(form, logged):
    jobs = [[Row(20 + n, "job", 300, 0, 600 * MIB, parent=7, started=START)] for n in range(5)]
    assert written(Read(logged(form, beats(*jobs)))) == pytest.approx({"job": 3000 * MIB})


def test_what_was_taken_for_a_process_that_was_only_idle_is_given_back(logged):
    shell, job = Row(10, "bash", 1), Row(20, "job", 300, 0, 600 * MIB)
    samples = [shell], [shell, job], [shell._replace(written=600 * MIB)], [shell]
    read = Read(logged(pidstat_text, beats(*samples, [shell, job._replace(written=0)])))
    assert (written(read), read.remarks) == ({"bash": 600 * MIB, "job": 600 * MIB}, ())


@every_form
def test_bytes_from_before_the_log_do_not_come_with_a_childs_end(form, logged):
    shell, job = Row(10, "bash", 1), Row(20, "job", 300, 0, 60 * MIB, parent=10)
    run = beats([shell, job], [shell, job], [shell._replace(written=50 * GIB + 120 * MIB)], [shell])
    run[0] = run[0]._replace(rows=(shell, job._replace(written=50 * GIB)))
    read = Read(logged(form, run))
    assert written(read) == {"job": 120 * MIB}
    assert ("50.0 GiB of disk traffic is left out" in " ".join(read.remarks)) == ("pidstat" in form)


@every_form
def test_what_is_deleted_before_it_reaches_the_disk_is_not_written(form, logged):
    job, other = Row(20, "job", 300), Row(30, "db", 300, 0, 10 * MIB)
    writes, deletes = job._replace(written=500 * MIB), job._replace(cancelled=400 * MIB)
    both = writes._replace(cancelled=500 * MIB)
    read = Read(logged(form, beats(*([it, other] for it in (both, writes, deletes)), seconds=5)))
    assert (written(read), read.remarks) == ({"job": 100 * MIB, "db": 30 * MIB}, ())
    read = Read(logged(form, beats([writes], [Row(40, "rm", 1, 0, 0, 500 * MIB)], seconds=5)))
    assert read.remarks[0].startswith("500 MiB that is counted as written was deleted")


@every_form
@pytest.mark.parametrize("impossible", [{"ticks": 2_700_000}, {"written": 1 << 56}])
def test_an_impossible_reading_is_doubted_and_every_answer_says_so(form, impossible, logged):
    app = Row(20, "app", 600, 0, 60 * MIB)
    file = logged(form, beats([app], [app._replace(**impossible)], [app], busy_ticks=700))
    opened = history.open(file)
    (row,) = opened.totals()
    assert (row.cpu_seconds, row.written_bytes) == (12 if "ticks" in impossible else 18, 120 * MIB)
    for ask in (opened.totals, opened.digest, lambda **span: opened.series("1min", **span)):
        ask()
        assert f"1 reading {DOUBT}" in " ".join(opened.notes)
        ask(since=START + 120)
        assert DOUBT not in " ".join(opened.notes)


@pytest.mark.parametrize("write", [atop_raw, atop_text])
def test_more_than_the_machine_was_busy_for_is_doubted(write, logged):
    app = Row(20, "app", 6000)
    run = beats([app], [app._replace(ticks=864_000)], [app], seconds=600, busy_ticks=6100, cores=64)
    read = Read(logged(write, run))
    headers = read.history.outline().headers
    assert (read.cpu, [each.machine.get("doubted") for each in headers]) == (
        {"app": 120},
        [None, 1, None],
    )
    assert [each.unexplained_ns / 1e9 for each in headers] == pytest.approx([1, 61, 1])


def test_a_full_machine_is_believed_though_its_times_are_cut_to_the_second(logged):
    run = beats(*[[Row(20, "app", 4 * 190)]] * 3, seconds=1)
    assert Read(logged(atop_text, run)).cpu == pytest.approx({"app": 22.8})


@every_form
def test_shared_memory_comes_to_no_more_than_the_machine_has(form, logged):
    workers = [Row(100 + n, "postgres", 300, kib=4 << 20) for n in range(8)]
    read = Read(logged(form, beats(workers[:1], workers[:3], workers)))
    assert read.totals["postgres"].memory_bytes == 16 * GIB
    assert "does not tell what memory is shared" in read.remarks[0]


@every_form
def test_idle_samples_are_recorded_time_and_add_nothing(form, logged):
    samples = [[Row(20, "job", 3000 * (number % 5 == 4))] for number in range(32)]
    read = Read(logged(form, beats(*samples)))
    assert (read.cpu, read.gaps, read.extent[0]) == ({"job": 180}, [], START)
    assert read.cpu_between("job", START + 540, START + 600) == 30


def test_a_quick_log_is_kept_sample_by_sample(logged):
    samples = [[Row(20, "job", 50 * (number % 2))] for number in range(20)]
    read = Read(logged("pidstat", beats(*samples, seconds=1)))
    assert read.cpu == {"job": 5}
    assert [read.cpu_between("job", START + n, START + n + 1) for n in range(4)] == [0, 0.5] * 2


@pytest.mark.parametrize("late", [(0, 1), (25,)])
@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_an_old_pidstats_late_stamps_change_no_amount(number, late, logged):
    run = beats(*[[Row(10, "early", 3000), Row(20, "late", 5400)]] * 4)
    run[number] = run[number]._replace(late=late)
    read = Read(logged(pidstat_text, run, old=True))
    assert (read.cpu, read.gaps) == ({"early": 120, "late": 216}, [])


def test_a_share_that_pidstat_cuts_at_a_core_comes_from_the_threads(saved):
    def log(header, *rows):
        times = ((f"10:0{n}:00", f"10:0{n + 1}:00") for n in range(3))
        lines = [
            line
            for start, end in times
            for line in (f"{start} {header} Command", *(f"{end} {row}" for row in rows))
        ]
        return saved("\n".join(["Linux 4.15 (box) 2026-05-28 _x86_64_ (8 CPU)", *lines, ""]))

    threads = [f"- {20 + n} 100.00 1.00 |__packer" for n in range(4)]
    rows = "20 - 100.00 4.00 packer", *threads, "30 - 10.00 0.00 app", "- 30 9.00 0.00 |__app"
    read = Read(log("TGID TID %usr %system", *rows))
    assert (read.cpu, read.remarks) == (pytest.approx({"packer": 727.2, "app": 18}), ())
    assert "may have used more" in Read(log("PID %usr %system", "20 100.00 4.00 packer")).remarks[0]


@pytest.mark.parametrize("write", [atop_raw, atop_text])
def test_an_exit_under_a_threads_name_is_the_processs(write, logged):
    java, shell = Row(20, "java", 6000), Row(30, "sh")
    ends = [
        java._replace(name="C2 CompilerThre", state="E"),
        shell._replace(name="gzip", state="E", ticks=100),
    ]
    read = Read(logged(write, beats([java, shell], [java, shell], ends)))
    assert {name: used for name, used in read.cpu.items() if used} == {"java": 180, "gzip": 1}


@pytest.mark.parametrize("form", ["pidstat", "pidstat -h", "pidstat -o JSON"])
def test_an_hourly_log_keeps_the_hour_that_comes_twice(form, logged, zone):  # noqa: F811
    zone("AAA-1BBB,J1,J319/5")
    file = logged(form, beats(*[[Row(20, "job", 180_000)]] * 6, seconds=3600))
    assert "05:57:00" in file.read_text().partition("04:57:00")[2].partition("04:57:00")[2]
    read = Read(file)
    assert (read.cpu, read.extent, read.gaps) == ({"job": 10_800}, (START, START + 21_600), [])


@pytest.mark.parametrize(("tables", "lacks"), [("r", "disk traffic"), ("d", "memory")])
@pytest.mark.parametrize("wide", [True, False])
def test_pidstat_needs_no_cpu_columns(tables, lacks, wide, logged):
    run = beats(*([Row(20, "leak", 9, 0, 60 * MIB, kib=n << 18)] for n in (1, 2, 3)))
    file = logged(pidstat_text, run, tables=tables, wide=wide)
    read = Read(file)
    expected = {"r": (768 * MIB, None), "d": (0, 180 * MIB)}[tables]
    assert (read.totals["leak"].memory_bytes, read.totals["leak"].written_bytes) == expected
    assert {lacks, "CPU time"} <= set(read.opened.origin.lacks)
    beside = logged(pidstat_text, run, tables="u")
    assert "only one counts" in Read(file, beside).remarks[0]


def test_json_opens_on_one_line_and_with_any_names(saved):
    rows = [Row(n, name, 60) for n, name in enumerate(['a"}{b', "é\\", *["x"] * 900], 1)]
    text = b"".join(pidstat_json(beats(*[rows] * 8, cores=64))).replace(b"\n", b"")
    read = Read(saved(text))
    assert len(text) > MIB
    assert (read.cpu, read.remarks[:-1]) == (
        pytest.approx({'a"}{b': 4.8, "é\\": 4.8, "x": 4320}),
        (),
    )


def test_atop_reads_on_after_a_power_loss_wherever_it_cuts(saved):
    rows = [Row(n, f"p{n}", 100 + n) for n in range(1, 20)]
    header, *before = atop_raw(beats(rows, rows))
    _, *after = atop_raw([beat._replace(end=beat.end + 600) for beat in beats(rows, rows)])
    last, size = before.pop(), sum(row.ticks for row in rows) / 100
    cuts = {*range(1, 100, 9), *range(100, len(last), 257), *range(len(last) - 300, len(last), 23)}
    for cut in cuts:
        read = Read(saved(b"".join([header, *before, last[:cut], bytes(cut % 3 * 999), *after])))
        assert sum(read.cpu.values()) == pytest.approx(3 * size), cut
        assert "damaged in sample 3, which is left out" in read.remarks[0]


def test_damage_to_a_raw_samples_machine_totals_costs_only_those(saved):
    header, *samples = atop_raw(beats(*[[Row(20, "app", 600)]] * 2, busy_ticks=700))
    samples[1] = bytearray(samples[1])
    samples[1][samples[1].index(zlib.compress(b"")[:2], 99) - 1] ^= 4  # before the tasks' block
    read = Read(saved(b"".join([header, *samples])))
    assert [each.unexplained_ns for each in read.history.outline().headers] == [0, 1e9]
    assert (read.cpu, "damaged totals" in read.remarks[0]) == ({"app": 12}, True)


@pytest.mark.parametrize("version", [(2, 11), (2, 12)])
def test_newer_raw_files_give_cgroups(version, logged):
    units = "/system.slice/web.service", "/system.slice/db.service", "/init.scope"
    rows = [Row(30 - n, "app", 100 * n, cgroup=units[n % 3]) for n in range(1, 5)]
    read = Read(logged(atop_raw, beats(rows), version=version))
    plots = read.history.excerpt(START, START + 60).plots
    assert {it.plot.cgroup: it.cpu_ns / 1e9 for it in plots} == dict(
        zip(units, (3, 5, 2), strict=True)
    )
    assert read.opened.origin.lacks == ()


@pytest.mark.parametrize(
    "cgroup",
    [
        "",
        "/kubepods/burstable/pod{0}-1111-2222-3333-444455556666/{0}ab12",
        "/kubepods.slice/kubepods-pod{0}_1111_2222_3333_444455556666.slice",
        "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{0}",
    ],
)
def test_pods_of_one_workload_share_a_plot_though_atop_cuts_their_names(cgroup, logged):
    pods = (
        "web-5d7b8c9f5d-x7k2p",
        "web-5d7b8c9f5d-m4q8z",
        "web-6c9f4b7d8-zt5vw",
        "web-7b8c9f5d-bb2cc",
    )
    rows = [
        Row(20 + n, "nginx", 100, cgroup=cgroup.format(f"{n}a{n}b{n}c{n}d"), container=pod)
        for n, pod in enumerate(pods)
    ]
    read = Read(logged(atop_raw, beats(rows), version=(2, 10)))
    (total,) = read.history.excerpt(START, START + 60).plots
    assert (total.kind, total.cpu_ns) == (Kind.CONTAINER, 4e9)


def test_one_tools_log_after_anothers_is_not_dropped_in_silence(saved):
    run = beats(*[[Row(20, "job", 3000)]] * 3)
    texts = [b"".join(write(run)) for write in (atop_text, pidstat_text)]
    for first, second in (texts, texts[::-1]):
        read = Read(saved(gzip.compress(first) + gzip.compress(second)))
        assert (read.cpu, "is left out with" in read.remarks[0]) == ({"job": 90}, True)


def with_a_jump(jump, at=12, clock="%T", seconds=60, **how):
    """A job at 50% for 24 samples, by a clock that is set just before one of them."""

    def stamp(wall):
        wall += jump * (wall >= START + at * seconds)
        return time.strftime(clock, time.localtime(wall)) if clock else str(wall)

    run = beats(*[[Row(20, "job", 50 * seconds)]] * 24, seconds=seconds)
    return b"".join(pidstat_text(run, stamp=stamp, **how))


@pytest.mark.parametrize("wide", [True, False])
@pytest.mark.parametrize("at", [5, 12])  # the first takes it back over midnight
@pytest.mark.parametrize("jump", [-90, -300, -3600])
def test_a_clock_that_is_set_back_changes_no_amount(jump, at, wide, saved):
    read = Read(saved(with_a_jump(jump, at, wide=wide)))
    assert (read.cpu, read.extent, read.gaps) == ({"job": 720}, (START, START + 1440), [])
    assert "its clock goes back" in read.remarks[0]


@pytest.mark.parametrize("clock", ["%T", None])
@pytest.mark.parametrize(("jump", "seconds"), [(3600, 60), (7200, 1), (240, 600), (-240, 600)])
def test_a_rate_is_not_stretched_over_a_clocks_jump(jump, seconds, clock, saved):
    read = Read(saved(with_a_jump(jump, clock=clock, seconds=seconds, wide=False)))
    assert read.cpu == pytest.approx({"job": 12 * seconds})
    assert "times that jump" in read.remarks[0]


def test_unix_times_that_go_back_are_kept_with_a_note(saved):
    read = Read(saved(with_a_jump(-300, clock=None, wide=False)))
    assert (read.extent, "times that jump" in read.remarks[0]) == ((START, START + 1140), True)


def test_grep_does_not_stretch_a_rate_over_idle_samples(saved):
    run = beats(*([Row(20, "job", 100 * (n not in (4, 7)))] for n in range(10)), seconds=2)
    banner, first, *rest = pidstat_text(run)
    read = Read(saved(banner + first + re.sub(rb"#.*\n", b"", b"".join(rest))))
    assert (read.cpu, "if grep took them out" in read.remarks[0]) == ({"job": 8}, True)


@pytest.mark.parametrize(("header", "is_doubted"), [("10:00:00", False), ("10:00:35", True)])
def test_rows_under_one_header_are_doubted_only_if_it_tells_another_step(saved, header, is_doubted):
    lines = ["Linux 6.1.0 (box) \t2026-05-28 \t_x86_64_\t(4 CPU)", ""]
    lines.append(f"{header} UID PID %usr %system %guest %wait %CPU CPU Command")
    lines += [f"10:0{n}:00 0 20 50.00 0.00 0.00 0.00 50.00 0 job" for n in range(1, 6)]
    read = Read(saved("\n".join([*lines, ""]).encode()))
    assert any("grep" in remark for remark in read.remarks) == is_doubted


@pytest.mark.parametrize("restarts", [[], [2], [1, 2]])
def test_atops_sample_since_boot_is_known_without_reset(restarts, saved):
    def run(first, last):
        boot = Beat(START + 60 * first, 5000 + 60 * first, (Row(20, "job", 99_000),), True)
        ends = range(boot.end + 60, START + 60 * last + 1, 60)
        return [boot, *(Beat(end, 60, (Row(20, "job", 600),)) for end in ends)]

    runs = itertools.starmap(run, itertools.pairwise([0, *restarts, 4]))
    text = b"".join(atop_text(itertools.chain(*runs))).replace(b"RESET\n", b"")
    read = Read(saved(text))
    assert (read.cpu, read.extent, read.remarks) == ({"job": 24}, (START, START + 240), ())
    with pytest.raises(Failure, match="counts from boot"):
        Read(saved(b"".join(atop_text(run(0, 0) + run(1, 1))).replace(b"RESET\n", b"")))


@every_form
@pytest.mark.parametrize("later", [0, 20])
def test_overlapping_logs_of_different_processes_say_what_is_left_out(form, later, logged, saved):
    first, second = (beats(*[[Row(pid, f"p{pid}", 600)]] * 3) for pid in (20, 30))
    files = logged(form, first), logged(form, [it._replace(end=it.end + later) for it in second])
    for read in Read(*files), Read(saved(b"".join(file.read_bytes() for file in files))):
        lost = re.search(r"only one counts, .* with ([\d.]+) CPU-s, is left out", read.remarks[0])
        assert float(lost[1]) + sum(read.cpu.values()) == pytest.approx(36, abs=0.1)
    assert Read(files[0], logged(form, first)).remarks == ()


@pytest.mark.parametrize("write", [atop_raw, atop_text])
def test_atops_users_are_the_effective_ones(write, logged):
    rows = Row(20, "app", 600, euid=4321), Row(30, "db", 60, euid=4322)
    totals = history.open(logged(write, beats(rows))).totals(by="user")
    assert {row.name: row.cpu_seconds for row in totals} == {"4321": 6, "4322": 0.6}
