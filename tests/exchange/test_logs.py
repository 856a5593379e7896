"""atop's and pidstat's logs, as people really have them."""

import bz2
import ctypes
import gzip
import importlib
import json
import lzma
import math
import os
import random
import re
import shutil
import signal
import subprocess
import tarfile
import textwrap
import time
import zlib
from pathlib import Path

import numpy as np
import pytest
from burners import Burner
from chronicles import zone  # noqa: F401
from helpers import PATIENCE, wait_for
from hypothesis import given
from hypothesis import strategies as st
from logs import MINUTES, START, TASKS, Read, Task, atop, pidstat

from isotop import cli
from isotop._base import progress
from isotop._base.errors import Failure
from isotop._logs import atop_text, spool
from isotop._logs.words import Lines, Words
from isotop._names.naming import PLAIN
from isotop.model import Kind, Plot

END = START + 60 * MINUTES
CPU = {"web app": 7.5 * MINUTES, "train.py": 90.0 * MINUTES, "ksoftirqd": 3.0 * MINUTES}
NUMBER = r"-?(\d+[.,]?\d*|[.,]\d+)"
pytestmark = pytest.mark.usefixtures("zone")


def assert_clean(read):
    cpu = {"web app" if name == "web" else name: seconds for name, seconds in read.cpu.items()}
    assert cpu == pytest.approx(CPU)
    assert (read.extent, read.gaps) == ((START, END), [])
    train = read.totals["train.py"]
    assert train[1:7] == (Kind.SESSION, 720 * 10**9, 0, 2 << 20, 480 << 10, 960 << 10)
    assert read.totals["ksoftirqd"].kind == Kind.KERNEL
    assert read.cpu_between("train.py", START + 180, START + 240) == 90


def commas(text):
    return re.sub(r"(?<=\d)\.(?=\d\d\s)", ",", text)


def without(pattern):
    return lambda text: re.sub(rf"(?m)^{pattern}.*\n", "", text)


SPELLINGS = {
    "plain": str,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "BOM": lambda text: "\ufeff" + text,
    "gzip": lambda text: gzip.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "indented": lambda text: textwrap.indent(text, "    "),
    "twice": lambda text: text * 2,
    "a prompt above": lambda text: "root@box:~# cat log\n\n" + text,
    "trailing blanks": lambda text: text.replace("\n", "  \n"),
    "empty lines": lambda text: text.replace("\n", "\n\n"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("write", [atop, pidstat])
def test_text_reads_the_same_however_it_was_saved(write, spelling, saved):
    read = Read(saved(SPELLINGS[spelling](write())))
    assert_clean(read)
    assert read.remarks == ()


@pytest.mark.parametrize("wide", [True, False])
@pytest.mark.parametrize(
    ("clock", "day", "change"),
    [
        (None, "%m/%d/%y", str),
        ("%T", "%F", str),
        ("%I:%M:%S %p", "%m/%d/%Y", str),
        ("%T", "%d.%m.%Y", commas),
        ("%H.%M.%S", "%d/%m/%y", commas),
        ("%H時%M分%S秒", "%Y年%m月%d日", str),
        ("%H시 %M분 %S초", "%Y년 %m월 %d일", str),
        ("%I:%M:%S %p %Z", "%A %d %B %Y", str),
        ("%T", "%F", lambda text: text.replace("2.00", "\x1b[32;22m2.00\x1b[0m")),
    ],
)
def test_pidstat_crosses_midnight_in_every_locale(wide, clock, day, change, saved):
    assert_clean(Read(saved(change(pidstat(clock=clock, day=day, wide=wide)))))


def test_pidstat_follows_the_clock_when_summer_time_ends(saved, zone):  # noqa: F811
    zone("AAA-1BBB,J1,J319/2")  # an hour back at 00:00 UTC on 15 November
    text = pidstat()
    assert "01:59:00" in text.partition("01:00:00")[0]
    assert_clean(Read(saved(text)))


def test_a_clock_of_twelve_hours_without_am_or_pm_goes_on_past_noon(saved, zone):  # noqa: F811
    zone("IST-13")
    read = Read(saved(pidstat(clock="%I:%M:%S  %Z", day="%A %d %B %Y")))
    assert_clean(read)
    assert "no AM or PM" in read.remarks[0]


def test_a_report_of_a_log_gives_a_finished_jobs_peak(saved, capsys):
    file = saved(pidstat(tasks=lambda minute: TASKS if minute < 4 else TASKS[1:]))
    assert cli.main(["--open", file, "--report", "--json"]) == 0
    plots = json.loads(capsys.readouterr().out)["plots"]
    assert [plot["memory_bytes"] for plot in plots if plot["name"] == "web"] == [80 << 20]


def test_a_date_that_reads_two_ways_is_not_guessed_silently(saved):
    read = Read(saved(pidstat(day="01/02/24")))
    assert time.gmtime(read.extent[0])[:3] == (2024, 1, 2)
    assert "01/02/24 is taken as 2024-01-02" in read.remarks[0]


@pytest.mark.parametrize("write", [atop, pidstat])
def test_overlapping_files_count_once_in_any_order(write, saved):
    first = 0 if write is atop else 1
    parts = [write(range(low + first, high + 1)) for low, high in ((0, 4), (2, 6), (5, 8), (3, 5))]
    for seed in range(3):
        random.Random(seed).shuffle(parts)
        for read in Read(*map(saved, parts)), Read(saved("".join(parts))):
            assert_clean(read)
            assert read.remarks == ()


@pytest.mark.parametrize("in_memory", [0, 3000])
def test_the_fuller_copy_counts_however_samples_are_batched_and_kept(in_memory, saved, monkeypatch):
    monkeypatch.setattr(spool, "_IN_MEMORY_BYTES", in_memory)
    monkeypatch.setattr(atop_text, "_BATCH_CHARACTERS", 2 * in_memory)
    copies = saved(without("PR[MD]")(atop())), saved(atop())
    assert_clean(Read(*copies))
    assert_clean(Read(*copies[::-1]))
    assert Read(*copies).remarks == ()


def test_logs_of_different_intervals_overlap_without_loss(saved):
    read = Read(saved(atop(range(3, 9))), saved(atop(range(3), seconds=105)))
    assert read.cpu == pytest.approx(CPU, rel=0.001)
    assert (read.extent, read.gaps) == ((START, END), [])


@pytest.mark.parametrize(
    "text",
    [
        lambda: atop([0, 1, 2, 3, 6, 7, 8]),
        lambda: atop(range(4)) + atop(range(5, 9)),
        lambda: without("(SEP|RESET)")(atop(range(4)) + atop(range(5, 9))),
        lambda: pidstat([1, 2, 3, 6, 7, 8]),
        lambda: pidstat([1, 2, 3, 6, 7, 8], wide=False),
    ],
)
def test_a_hole_is_a_gap(text, saved):
    read = Read(saved(text()))
    assert read.gaps == [(START + 180, START + 300)]
    assert read.cpu["train.py"] == 90 * 6


@pytest.mark.parametrize("wide", [True, False])
def test_what_pidstat_leaves_out_is_idle_and_keeps_its_memory(wide, saved):
    def active(minute):
        return {3: (), 4: TASKS[:1]}.get(minute, TASKS)

    read = Read(saved(pidstat(wide=wide, tasks=active)))
    assert (read.gaps, read.cpu["train.py"]) == ([], 90 * 6)
    idle = read.history.excerpt(START + 120, START + 240).plots
    assert [(t.cpu_ns, t.memory_bytes) for t in idle if t.plot.name == "python3"] == [(0, 2 << 20)]


@pytest.mark.parametrize("decimals", [2, 1])
@pytest.mark.parametrize(
    ("phase", "before", "odd"),
    [
        (0.98, 4, [2.03]),
        (0.98, 4, [2.0]),
        (0.98, 4, [1.03, 0.97]),
        (0.98, 4, [1.03]),
        (0.1, 4, [1.15]),
        (0.98, 0, [3.09]),
    ],
)
def test_pidstats_rates_are_over_the_real_interval_whatever_its_times_say(
    phase, before, odd, decimals, saved
):
    lengths = [1.0] * before + odd + [1.0] * 4
    lines, wall = ["Linux 6.1.0 (box) 2023-11-14"], START + phase
    for index, length in enumerate(lengths):
        wall += length
        busy = before <= index < before + len(odd)
        lines += ["", "# Time UID PID %usr %system Command"]
        for pid, user, system in [(7, 63, 17)] * busy + [(8, 1, 3), (9, 12, 5), (10, 29, 8)]:
            shares = f"{user / length:.{decimals}f} {system / length:.{decimals}f}"
            lines.append(f"{int(wall)} 0 {pid} {shares} p{pid}")
    read = Read(saved("\n".join(lines) + "\n"))
    assert (read.cpu["p7"], read.gaps) == (pytest.approx(0.8 * len(odd), rel=0.03), [])


def test_a_beat_that_pidstat_keeps_among_missed_ones_is_not_doubled(saved):
    lines, wall = [], START + 0.1
    for length in (2.02, 2.02, 2.02, 1.01, 2.02, 2.02):
        wall += length
        shares = " ".join(f"{ticks / length:.2f}" for ticks in (21, 9, 3))
        lines += ["# Time UID PID %usr %system %guest Command", f"{int(wall)} 0 7 {shares} app", ""]
    assert Read(saved("\n".join(lines))).cpu == pytest.approx({"app": 6 * 0.33}, rel=0.02)


def test_a_few_round_shares_do_not_change_pidstats_interval(saved):
    rows = (
        f"# Time UID PID %usr %system Command\n{START + n} 0 7 9.50 0.50 app\n" for n in range(9)
    )
    assert Read(saved("\n".join(rows))).cpu == pytest.approx({"app": 0.9})


def test_pidstats_headers_are_no_rows_even_with_blanks_after_them(saved):
    read = Read(saved(pidstat(wide=False).replace("\n", "  \n")))
    assert_clean(read)
    assert read.remarks == ()


@pytest.mark.parametrize("write", [atop, pidstat])
def test_a_malformed_line_is_named_and_alone_left_out(write, saved):
    lines = write().splitlines()
    place = max(n for n, line in enumerate(lines) if re.search(r" 81920 (?!.* n 0)", line))
    lines[place] = lines[place].replace(" 81920 ", " 81.9.20 ")
    file = saved("\n".join(lines) + "\n")
    read = Read(file)
    assert read.remarks == (f"{file}: line {place + 1} is cut short or malformed, and is left out",)
    assert read.totals["train.py"][2:7] == (720 * 10**9, 0, 2 << 20, 480 << 10, 960 << 10)


@pytest.mark.parametrize("wide", [True, False])
def test_a_command_of_several_lines_is_no_damage(wide, saved):
    script = Task(99, "sh", "/bin/sh -c cd /srv\n\n  sleep 0.5\nexit 0", 10, 1)
    text = pidstat(wide=wide, tasks=(script, *TASKS, script._replace(pid=100)))
    read = Read(saved(text))
    assert (sum(read.cpu.values()), read.remarks) == (pytest.approx(sum(CPU.values()) + 96), ())
    assert "malformed" in Read(saved(text.replace("23:59:00  1000", "\0\0", 1))).remarks[0]


@given(
    st.lists(st.lists(st.text("0123456789.,-é", min_size=1, max_size=9), min_size=1), min_size=1)
)
def test_words_are_cut_and_read_as_python_does(lines):
    def number(word):
        return float(word.replace(",", ".")) if re.fullmatch(NUMBER, word) else math.nan

    words = Words([Lines(1, "".join(" \t".join(line) + " \n" for line in lines))], padded=True)
    assert words.texts(words.first, words.last) == [" \t".join(line) for line in lines]
    expected = [number(word) for line in lines for word in line]
    np.testing.assert_array_equal(words.numbers(np.arange(len(expected))), expected)


@pytest.mark.parametrize("write", [atop, pidstat])
def test_a_log_cut_anywhere_in_its_last_sample_keeps_the_others_and_says_so(write, saved):
    text = write(range(1, 10)) if write is pidstat else write(range(10))
    last = len(write())
    for end in random.Random(1).sample(range(last + 5, len(text) - 1), 25):
        read = Read(saved(text[:end]))
        assert read.cpu_between("train.py", START, END) == 720
        assert read.cpu["train.py"] in (720, 810)
        assert read.remarks or text[end - 1] == "\n"


def test_logged_processes_get_the_plots_of_live_ones(saved):
    docker = f"/system.slice/docker-{'ab12' * 16}.scope"[:63]
    tasks = (
        *TASKS,
        Task(200, "cc1", "cc1 a.c", 1, 1, parent=300),
        Task(300, "make", "make -j", 1, 1),
        Task(400, "node", "node", 1, 1, docker),
        Task(500, "systemd-journal", "/lib/systemd/systemd-journald", 1, 1),
        Task(600, "a) S 1 (b", "x) 1 0 2 (y", 1, 1),
    )
    file = saved(atop(tasks=tasks))
    read = Read(file)
    assert read.remarks == ()
    assert {total.plot: total.kind for total in read.totals.values()} == {
        Plot("/system.slice/web.service", "web app"): Kind.SYSTEM,
        Plot("/session/script:train.py", "python3"): Kind.SESSION,
        Plot("/kernel", "ksoftirqd"): Kind.KERNEL,
        Plot("/system/job:make", "cc1"): Kind.SYSTEM,
        Plot("/system", "make"): Kind.SYSTEM,
        Plot("/system.slice/docker-*.scope", "node"): Kind.CONTAINER,
        Plot("/system", "systemd-journald"): Kind.SYSTEM,
        Plot("/system", "a) S 1 (b"): Kind.SYSTEM,
    }
    assert "train.py" not in Read(file, script_names=False).cpu


@pytest.mark.parametrize("version", [(1, 26), *((2, minor) for minor in range(3, 13))])
def test_raw_files_of_every_known_layout_count_processes_once(version, saved):
    structs = importlib.import_module("atoparser.structs.atop_{}_{}".format(*version))
    header = structs.Header(magic=0xFEEDBEEF, hertz=100, pagesize=4096)
    header.aversion = 0x8000 | version[0] << 8 | version[1]
    header.rawheadlen, header.rawreclen = ctypes.sizeof(header), ctypes.sizeof(header.Record)
    header.sstatlen = ctypes.sizeof(header.SStat)
    has_threads = version >= (2, 0)
    setattr(header, "tstatlen" if has_threads else "pstatlen", ctypes.sizeof(header.TStat))
    if version >= (2, 11):
        header.cstatlen = ctypes.sizeof(header.CStat)
    tasks = (header.TStat * (1 + has_threads))()
    for task in tasks:
        task.gen.pid, task.gen.name, task.mem.rmem = 42, b"app", 2048
        task.cpu.utime, task.cpu.stime = 500, 250
    tasks[0].gen.isproc = b"\1"
    system, packed = zlib.compress(bytes(header.sstatlen)), zlib.compress(bytes(tasks))
    content = bytes(header)
    for minute in (0, 1, 2, 5):
        record = header.Record(curtime=START + 60 * minute, flags=minute == 0, interval=60)
        record.scomplen, record.pcomplen = len(system), len(packed)
        setattr(record, "ndeviat" if has_threads else "nlist", len(tasks))
        content += bytes(record) + system + packed
    read = Read(saved(gzip.compress(content)))
    assert (read.cpu, read.totals["app"].memory_bytes) == ({"app": 22.5}, 2 << 20)
    assert (read.gaps, read.remarks) == ([(START + 120, START + 240)], ())


def test_a_long_log_shows_progress(saved):
    file, told = saved(atop(range(250), TASKS * 5)), []
    with progress.diverted(told.append):
        Read(file)
    assert {"reading", "adding up the samples"} <= set(told)


def test_the_origin_says_what_a_log_lacks(saved):
    assert Read(saved(atop())).opened.origin.phrases(PLAIN) == ("box, recorded by atop",)
    bare = Read(saved(without("PR[GMD]")(atop()))).opened.origin.phrases(PLAIN)
    assert bare[1] == "lacks memory, disk traffic and cgroups"


def test_a_folder_opens_its_logs_and_instance_chooses_a_machine(saved, tmp_path):
    for content in (atop(), atop(host="other", tasks=TASKS[:1]), "", "atop is rotated\n"):
        saved(content)
    with pytest.raises(Failure, match="box and other; choose one with --instance"):
        Read(tmp_path)
    assert_clean(Read(tmp_path, instance="box"))
    with pytest.raises(Failure, match="no log is of nas; they are of box, other"):
        Read(tmp_path, instance="nas")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: "", "is empty"),
        (lambda: "hello\n", "no log of atop"),
        (lambda: atop().encode("utf-16"), "UTF-16"),
        (lambda: atop([0]), "counts from boot"),
        (lambda: without("PRC")(atop()), "no PRC lines"),
        (lambda: without("Linux")(pidstat()), "no first line that dates them"),
        (lambda: without("(Linux|#)")(pidstat()), "no header; let grep keep"),
        (lambda: without("(Linux|.*Command)")(pidstat(wide=False)), "no header; let grep keep"),
        (lambda: "10:00:01    0    1.00    2.00    0.00   97.00\n", "no log of atop"),
        (lambda: gzip.compress(tarfile.TarInfo("atop_20231114").tobuf()), "tar archive; unpack"),
        (lambda: pidstat(day="31/31/23"), "31/31/23 is no date"),
        (lambda: pidstat([1]), "lone sample"),
        (lambda: pidstat([1], day="03/09/26"), "lone sample"),
        (lambda: pidstat(tasks=()), "none was active"),
        (lambda: re.sub(r"%\w+|RSS|kB_\w+", "cswch", pidstat()), "no CPU time, memory or disk"),
        (lambda: textwrap.indent(atop(), "Nov 14 23:57:00 "), "'Nov 14 23:57:00'; cut off what ts"),
        (lambda: textwrap.indent(pidstat(), "Nov 14 23:57:00 "), "cut off what ts"),
        (lambda: textwrap.indent(pidstat(wide=False), "23:57:00 "), "cut off what ts"),
        (lambda: textwrap.indent(pidstat(wide=False), "[0.5] "), "cut off what ts"),
        (lambda: '{"sysstat": {"hosts": []}}', "JSON, but not pidstat's"),
        (lambda: atop() + "x" * (2 << 20), "over 1 MiB long"),
        (lambda: atop() + "\n" * (2 << 20), "no sample ends"),
        (lambda: pidstat() + "\n" * (2 << 20), "no sample ends"),
        (lambda: b"\xef\xbe\xed\xfe\x0d\x82".ljust(999, b"\0"), "atop 2.13 .* -P PRG"),
    ],
)
def test_a_refusal_names_its_cause(content, cause, saved):
    with pytest.raises(Failure, match=cause):
        Read(saved(content()))


def test_input_past_the_limits_is_refused(saved, monkeypatch):
    huge = saved(atop())
    os.truncate(huge, 33 << 30)
    with pytest.raises(Failure, match="over 32 GiB"):
        Read(huge)
    monkeypatch.setattr(spool, "MOST_SAMPLES", MINUTES - 1)
    with pytest.raises(Failure, match="over 7 samples"):
        Read(saved(atop()))


def mutants(data, count):
    chance = random.Random(len(data))
    words = [b"-1", b"9" * 19, b"9" * 400, b"nan", b"inf", b"", b"\xff\0", b"\n", b")", b"\xc2\xb2"]
    words += [b"PID Command", b"PM", b"25:61:00", b"1e9", b"0", b"\nSEP\n", b"TID"]
    for _ in range(count):
        parts = re.split(rb"([ \n\0])", data)
        for _ in range(chance.randint(1, 12)):
            place = chance.randrange(len(parts))
            parts[place] = chance.choice([*words, chance.choice(parts), chance.randbytes(1)])
        yield b"".join(parts)


def assert_read_or_refused(data, file, count=80):
    opened = 0
    for mutant in mutants(data, count):
        file.write_bytes(mutant)
        try:
            opened += min(Read(file).cpu.values(), default=0) >= 0
        except Failure as refusal:
            assert str(refusal)
    assert opened


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "write",
    [lambda: atop(range(3)), lambda: pidstat(range(3)), lambda: pidstat(range(3), wide=False)],
)
def test_fuzzed_text_is_read_or_refused(write, tmp_path):
    assert_read_or_refused(write().encode(), tmp_path / "log")


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_the_real_programs_log_a_real_burner(spawn, tmp_path):
    if not (shutil.which("atop") and shutil.which("pidstat")):
        pytest.skip("needs atop and sysstat")
    burner = Burner(spawn, tmp_path)
    burner.burn_to(0.5)  # before the logs begin, so it is in atop's since-boot sample
    env = {"ATOPACCT": "", "LC_ALL": "C", "S_TIME_FORMAT": "ISO"}
    raw, forms = tmp_path / "raw", ("-h -H -urd", "-h -urd -t -I -U --human", "-urd -t -l")
    loggers = [spawn(["atop", "-w", raw, "1"], env)]
    files = [tmp_path / f"pidstat{index}" for index in range(len(forms))]
    # Reading every process of a busy machine would make pidstat's seconds uneven.
    for file, form in zip(files, forms, strict=True):
        with file.open("w") as out:
            loggers.append(
                spawn(["pidstat", *form.split(), "-p", burner.pid, "1"], env, stdout=out)
            )

    def wait_for_samples():
        for _ in range(2):
            sizes = {file: file.stat().st_size for file in (raw, *files)}
            wait_for(lambda old=sizes: all(file.stat().st_size > old[file] for file in old))
            time.sleep(0.3)

    wait_for(raw.exists)
    wait_for_samples()
    began = time.time()
    burner.burn_to(2.5)
    ended = time.time()
    wait_for_samples()
    for logger in loggers:
        logger.send_signal(signal.SIGTERM)
        logger.wait(PATIENCE)

    for flags in (["-P", "ALL"], ["-Z", "-P", "PRG,PRC,PRM,PRD"]):
        files.append(Path(f"{raw}{flags[0]}"))
        command = ["atop", "-r", raw, *flags]
        files[-1].write_bytes(subprocess.check_output(command, env=os.environ | env))
    for file in (raw, *files):
        read = Read(file)
        # Under `make test`, its label names that job too.
        (label,) = (label for label, it in read.totals.items() if it.plot.name == burner.name)
        in_its_minutes = read.cpu_between(label, began - 1, ended + 1)
        assert read.cpu[label] == in_its_minutes == pytest.approx(2, rel=0.05), file
        assert 1 << 20 < read.totals[label].memory_bytes < 1 << 26
    assert Read(raw).totals == Read(files[-2]).totals

    # This machine's other processes may be remarked on already, as for their shared memory.
    data, usual = raw.read_bytes(), len(Read(raw).remarks)
    raw.write_bytes(data + data[:-100])
    read = Read(raw)
    assert (read.cpu, len(read.remarks) - usual) == (Read(files[-2]).cpu, 1)
    assert_read_or_refused(data, raw, 12)
