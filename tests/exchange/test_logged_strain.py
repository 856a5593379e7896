"""Stalls, waits, swap and the network, from the logs that tell them."""

import zlib

import pytest
from atoparser.structs import atop_2_8
from chronicles import zone  # noqa: F401
from logged_workload import MIB, Row, atop_raw, atop_text, beats
from logs import START, Read, atop, pidstat

from isotop._insight.records import machine_total_of
from isotop._record.measures import machine_total

pytestmark = pytest.mark.usefixtures("zone")
#: The PID, whether it is a process, and its wait. atop's figure for a thread that it has not met
#: before is that of its whole life, and so is a process's once one of its threads has ended.
TASKS = ((20, True, 5), (20, False, 2), (21, False, 3), (30, True, 900), (30, False, 1))
TASKS += ((40, True, 4), (40, False, 700), (50, True, 7))
WAITS = {"p20": 5000, "p30": 1000, "p40": 4000, "p50": 7000}
INTERFACES = (("lo", 999, 999), ("eth0", 300, 70), ("veth12", 70, 300))


def machine_of(read):
    return machine_total_of(machine_total(each.machine for each in read.history.outline().headers))


def as_text():
    stamp = f"box {START} 2023/11/14 23:57:00 60"
    lines = [
        f"PSI {stamp} y 1 1 1 40000000 1 1 1 9000000 1 1 1 7 1 1 1 2000000 1 1 1 7",
        f"SWP {stamp} 4096 1000 744 0 0 0",
        f"NET {stamp} upper 1 2 3 4 5 6 7 8",
        *(f"NET {stamp} {name} 1 {got} 1 {sent} 0 0" for name, got, sent in INTERFACES),
    ]
    for label in ("PRC", "PRM"):
        for pid, whole, wait in TASKS:
            rest = {
                "PRC": f"100 9 0 0 120 0 0 1 0 {pid} {'ny'[whole]} {wait * 10**9} () 0 -2 -2",
                "PRM": f"4096 99 99 8 0 0 0 0 8 8 132 {pid << 10} {pid} {'ny'[whole]} 0",
            }[label]
            lines.append(f"{label} {stamp} {pid} (p{pid}) S {rest}")
    return "\n".join([*lines, "SEP\n"]).encode()


def as_raw():
    machine, tasks = atop_2_8.SStat(), (atop_2_8.TStat * len(TASKS))()
    psi = machine.psi
    psi.present, psi.cpusome.total = b"\1", 40_000_000
    psi.memsome.total, psi.iosome.total = 9_000_000, 2_000_000
    machine.mem.totswap, machine.mem.freeswap, machine.intf.nrintf = 1000, 744, len(INTERFACES)
    for each, (name, got, sent) in zip(machine.intf.intf, INTERFACES, strict=False):
        each.name, each.rbyte, each.sbyte = name.encode(), got, sent
    for task, (pid, whole, wait) in zip(tasks, TASKS, strict=True):
        task.gen.pid, task.gen.name, task.gen.isproc = pid, b"p%d" % pid, bytes([whole])
        task.cpu.rundelay, task.mem.rmem, task.mem.vswap = wait * 10**9, 99, pid << 10
    blocks = zlib.compress(bytes(machine)), zlib.compress(bytes(tasks))
    record = atop_2_8.Record(curtime=START, interval=60, ndeviat=len(tasks))
    record.scomplen, record.pcomplen = map(len, blocks)
    return b"".join([next(atop_raw(beats([Row(1, "x")]))), bytes(record), *blocks])


@pytest.mark.parametrize("log", [as_text, as_raw])
def test_atop_tells_stalls_waits_swap_and_the_network(saved, log):
    read = Read(saved(log()))
    assert machine_of(read)[1:] == (40, 9, 2, MIB, 300, 70)
    assert {name: total.wait_ms for name, total in read.totals.items()} == WAITS
    assert read.totals["p30"].swap_bytes == 30 * MIB


def test_what_a_log_does_not_tell_is_unknown(saved):
    old = Read(saved(atop().replace(" 0 (do_poll) 0 -2 -2", "").encode()))
    assert (old.totals["train.py"].wait_ms, *machine_of(old)) == (None,) * 8
    train = Read(saved(pidstat().encode())).totals["train.py"]
    assert (train.wait_ms, train.swap_bytes) == (33_600, None)
    assert train.launches is None


@pytest.mark.parametrize("write", [atop_raw, atop_text])
def test_atop_tells_each_launch_once(saved, write):
    run = beats(*[[Row(10, "old", 5)]] * 3)
    born = (Row(20, "job", 5, started=run[1].end), Row(21, "job", 5, started=run[1].end - 9))
    run = [run[0], *(beat._replace(rows=(*beat.rows, *born)) for beat in run[1:])]
    totals = Read(saved(b"".join(write(run)))).totals
    assert (totals["old"].launches, totals["job"].launches) == (0, 2)
