"""Kills for lack of memory on a made-up Linux: who is named, and on what evidence."""

import json
import random
import sys
from dataclasses import replace
from datetime import datetime

import pytest
from made_up_linux import Linux
from procfs import MIB

from isotop._record.location import this_machine
from isotop._record.meter import Meter
from isotop._record.recorder import Recorder
from isotop.cli import main

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has inotify")
with_or_without_cgroups = pytest.mark.parametrize("cgroups", [True, False])
SESSION = "/user.slice/user-1000.slice/session-2.scope"
NOON = datetime(2027, 1, 15, 12).timestamp()


def service(linux, name, mib, limit="max"):
    linux.make(f"/system.slice/{name}.service", limit)
    return linux.start(name, f"/system.slice/{name}.service", memory=mib * MIB)


def told(linux):
    linux.sample(5)
    return sorted(
        (f"{'in ' * kill.is_place}{kill.plot.name}" if kill.plot else "", kill.victims)
        for kill in linux.told
    )


@with_or_without_cgroups
def test_a_script_that_ends_just_as_a_small_unit_is_killed_is_not_blamed(tmp_path, cgroups):
    linux = Linux(tmp_path, cgroups=cgroups)
    linux.sample()
    export = service(linux, "export", 100)
    linux.sample(2)
    linux.kill(service(linux, "tiny", 12))
    linux.end(export)
    assert told(linux) == [("in tiny.service" if cgroups else "", 1)]


def test_a_bystander_in_the_victims_own_cgroup_is_not_blamed(tmp_path):
    linux = Linux(tmp_path)
    shell = linux.start("bash", SESSION)
    export = linux.start("export", parent=shell, memory=100 * MIB)
    linux.sample(2)
    linux.kill(linux.start("hog", parent=shell))
    linux.end(export)
    assert told(linux) == [("in session-*.scope", 1)]


def test_a_victim_is_told_from_a_larger_bystander_though_both_units_vanish(tmp_path):
    linux = Linux(tmp_path)
    victim, bystander = service(linux, "victim", 120), service(linux, "bystander", 300)
    linux.sample(2)
    linux.kill(victim)
    linux.end(bystander)
    assert told(linux) == [("victim", 1)]


def test_a_unit_that_lives_at_its_limit_is_not_blamed_for_a_brief_one(tmp_path):
    linux = Linux(tmp_path)
    backup = service(linux, "backup", 100, 128 * MIB)
    for _ in range(8):
        linux.groups[backup.unit].counts["max"] += 1
        linux.sample()
    linux.kill(service(linux, "tiny", 12))
    linux.end(backup)
    assert told(linux) == [("in system.slice", 1)]


@with_or_without_cgroups
@pytest.mark.parametrize("together", [True, False])
def test_two_kills_in_one_sample_are_told_once_each(tmp_path, cgroups, together):
    linux = Linux(tmp_path, cgroups=cgroups)
    shell = linux.start("bash", SESSION)
    leaks = [
        linux.start(name, parent=shell) if together else service(linux, name, 1) for name in "ab"
    ]
    for step in range(5):
        leaks[0].memory, leaks[1].memory = step * 50 * MIB + MIB, step * 30 * MIB + MIB
        linux.sample()
    for leak in leaks:
        linux.kill(leak)
    assert told(linux) == [("a", 1), ("b", 1)]


def test_a_kill_by_systemd_oomd_is_told_though_the_kernel_counts_none(tmp_path):
    linux = Linux(tmp_path)
    hog = linux.start("hog", parent=linux.start("bash", SESSION), memory=400 * MIB)
    bystander = service(linux, "bystander", 500)
    linux.sample(2)
    linux.kill_as_oomd_does(hog.unit)
    linux.end(bystander)
    assert told(linux) == [("hog", 1)]
    assert linux.told[0].by_oomd


@pytest.mark.parametrize("seed", range(3))
def test_mixed_kills_beside_bystanders_name_every_large_victim_and_no_innocent(tmp_path, seed):
    dice, linux, large = random.Random(seed), Linux(tmp_path, memory=4096 * MIB), set()
    shell = linux.start("bash", SESSION)
    linux.sample()
    for name in "abcdefghij":
        mib = dice.choice((5, 12, 40, 100, 400))
        bystanders = [service(linux, f"idle-{name}", dice.choice((20, 100, 600)))]
        bystanders.append(linux.start("innocent", parent=shell, memory=200 * MIB))
        linux.sample()
        victim = service(linux, f"victim-{name}", 1, mib * MIB)
        for step in range(dice.randrange(mib >= 100, 4), 0, -1):
            victim.memory = mib * MIB // step
            linux.sample()
        linux.kill(victim)
        for bystander in bystanders:
            linux.end(bystander)
        large |= {victim.name} if mib >= 100 else set()
        linux.sample(dice.randrange(1, 5))
    names = [name for name, count in told(linux) for _ in range(count)]
    assert len(names) == 10
    assert large <= set(names)
    assert all("victim" in name or name == "in system.slice" for name in names)


class Recording:
    def __init__(self, linux):
        self.linux, self.meter = linux, Meter(1.0)
        self.recorder, linux.source = Recorder(this_machine(), "a test"), None
        self.sample()

    def sample(self, times=1, seconds=1):
        for _ in range(times):
            snapshot = self.linux.snapshot(seconds)
            wall = NOON + snapshot.uptime + 3600 * (snapshot.boot != "first")
            self.recorder.note(self.meter.measure(replace(snapshot, wall=wall)))


@pytest.fixture
def digest(capsys):
    def lines(*flags):
        assert (
            main(["--digest", "--json", "--since", "2027-01-15", "--until", "2027-01-16", *flags])
            == 0
        )
        return [finding["text"] for finding in json.loads(capsys.readouterr().out)]

    return lines


@with_or_without_cgroups
def test_a_leak_that_thrashes_the_machine_is_told_with_its_stall(tmp_path, cgroups, digest):
    linux = Linux(tmp_path, memory=800 * MIB, cgroups=cgroups)
    run = Recording(linux)
    leak = service(linux, "leak", 10)
    for _ in range(5):
        run.sample()
        leak.memory += 150 * MIB
    run.sample()
    leak.memory, linux.stalled = 700 * MIB, 39
    run.sample(seconds=41)
    linux.kills += 1
    linux.groups[leak.unit].counts["kills"] = linux.groups["/system.slice"].counts["kills"] = 1
    leak.memory = 0  # it is still listed while it gives its memory back
    run.sample()
    linux.end(leak)
    run.sample(5)
    gaps = run.recorder.chronicle.read(lambda txn: [it.kind for it in txn.events if it.gap])
    run.recorder.close()
    assert gaps == ["stall"]
    sentences = [
        "leak was killed for lack of memory at 12:02:29.",
        "Memory was short at 12:02: leak held 700 MiB.",
        "leak grew from 10 MiB to 760 MiB between 12:01:42 and 12:02:29, then ended.",
    ]
    assert digest() == sentences
    assert main(["--export", str(tmp_path / "night.isotop")]) == 0
    assert digest("--open", str(tmp_path / "night.isotop")) == sentences


def test_a_stopped_recorder_has_no_stall_and_blames_nobody_who_ended_meanwhile(tmp_path):
    linux = Linux(tmp_path, memory=800 * MIB, cgroups=False)
    large = service(linux, "large", 700)
    linux.sample(2)
    linux.end(large)
    linux.kill(service(linux, "later", 790))
    linux.sample(seconds=600)
    assert [gap.reason for gap in linux.gaps if gap.reason != "clock change"] == ["not recording"]
    assert [(kill.plot, kill.away_seconds) for kill in linux.told] == [(None, 600)]


def test_kills_while_the_recorder_was_away_are_told_afterwards_and_once(tmp_path, digest):
    linux = Linux(tmp_path)
    linux.kills = 7
    run = Recording(linux)
    linux.kill(service(linux, "last", 12))
    run.sample()  # it ends while this kill still waits for its victim
    run.recorder.close()
    linux.kills, linux.uptime = linux.kills + 1, 400
    for _ in range(2):
        Recording(linux).recorder.close()
    away = "for lack of memory between 12:01 and {}, while isotop was not recording."
    assert digest() == [f"2 processes were killed {away.format('12:07')}"]

    (linux.proc.root / "sys/kernel/random/boot_id").write_text("second\n")
    linux.kills, linux.uptime = 1, 110
    Recording(linux).recorder.close()
    assert digest() == [f"3 processes were killed {away.format('13:02')}"]
