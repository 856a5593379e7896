"""A real Prometheus on loopback, scraping a real exporter or filled by promtool.

The server is the first `prometheus` on PATH.
"""

import contextlib
import copy
import http.server
import itertools
import json
import math
import random
import shutil
import subprocess
import threading
import time
import urllib.request

import pytest
from burners import Burner
from helpers import PATIENCE, wait_for
from logs import Read

from isotop._base.errors import Failure
from isotop._base.times import Span
from isotop._insight.records import machine_total_of
from isotop._logs import prometheus, prometheus_api
from isotop._logs.prometheus_api import PASSWORD, TENANT, TOKEN, USER, Server
from isotop._logs.sample import CPU, MEMORY, Plots, Remarks
from isotop._record.measures import machine_total
from isotop.cli import main

#: Half an hour on each side of a midnight, where a page ends.
GROUPS = 1_700_004_600
PODS, DOCKER, CROWD = (GROUPS + days * 86_400 for days in (2, 4, 6))
#: An hour in which each case has a machine of its own, and one in which a case has two.
CASES, CLUSTER = (GROUPS + 1800 + days * 86_400 for days in (8, 16))
#: An hour in which one of a fleet's machines is lost for a while.
FLEET = CASES + 10 * 86_400
MIB = 1 << 20
HOLE = range(1200 + 1, 1800)
GROUP_CPU = "namedprocess_namegroup_cpu_seconds_total"
GROUP_MEMORY = "namedprocess_namegroup_memory_bytes"
POD_CPU = "container_cpu_usage_seconds_total"
POD_MEMORY = "container_memory_working_set_bytes"
POD_WRITES, POD_READS = (f"container_fs_{way}_bytes_total" for way in ("writes", "reads"))


@pytest.fixture(autouse=True)
def _direct(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in (TOKEN, USER, PASSWORD, TENANT):
        monkeypatch.delenv(name, raising=False)


def free_address():
    with http.server.HTTPServer(("127.0.0.1", 0), None) as placeholder:
        return f"127.0.0.1:{placeholder.server_port}"


@contextlib.contextmanager
def serving(folder, settings, *flags):
    if not shutil.which("prometheus"):
        pytest.skip("needs Prometheus")
    (folder / "prometheus.yml").write_text(json.dumps(settings))
    command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", *flags]
    address = free_address()
    command += [f"--web.listen-address={address}", "--storage.tsdb.retention.time=99y"]
    log = folder / "log"
    with log.open("w") as out, subprocess.Popen(command, cwd=folder, stderr=out) as server:
        try:
            wait_for(lambda: "Server is ready" in log.read_text() or server.poll() is not None)
            assert server.poll() is None, log.read_text()
            yield f"http://{address}"
        finally:
            server.kill()


def series(metric, start, value, seconds=range(0, 3601, 15), **labels):
    """Scraped 7 s after each round time."""
    name = (
        metric
        + "{"
        + ",".join(f"{key}={json.dumps(text)}" for key, text in labels.items() if text)
        + "}"
    )
    return [f"{name} {value(second)} {start + second - 8}" for second in seconds]


def every(seconds, late=0):
    """From well before the hour to well after it."""
    return range(-900 + late, 4500, seconds)


def container(seconds, cores, mib, start=CASES, born=-9000, disks=None, **labels):
    """It writes 1 MiB a second, of which `disks` has each device's share."""
    size = mib if callable(mib) else lambda _: mib
    lines = series(POD_CPU, start, lambda s: (s - born) * cores, seconds, **labels)
    lines += series(POD_MEMORY, start, lambda s: size(s) * MIB, seconds, **labels)
    for device, share in (disks or {}).items():
        for metric, rate in ((POD_WRITES, share * MIB), (POD_READS, 0)):
            own = {"device": f"/dev/{device}", **labels}
            lines += series(metric, start, lambda s, rate=rate: (s - born) * rate, seconds, **own)
    return lines


def pod(name, instance, job="kubelet", **labels):
    known = {"id": f"/kubepods/{name}", "image": "shop:1", "container": name.partition("-")[0]}
    return {"namespace": "default", "pod": name, "instance": instance, "job": job} | known | labels


def brief_containers():
    """Every 2 minutes one runs for 45 s. As cAdvisor's do, their series end with no marker."""
    lines = container(every(15), 0.1, 50, **pod("agent-0", "cron"))
    for run in range(30):
        seconds = range(run * 120 + 15, run * 120 + 61, 15)
        facts = {"cores": 0.5, "mib": 200, "born": run * 120}
        lines += container(seconds, **facts, **pod(f"report-{28_000_000 + run}-x2x4q", "cron"))
        for name in ("abc", "def"):
            lines += container(seconds, **facts, name=f"ci-{run:09}{name}", instance="ci")
    for turn, name in enumerate(("api-5d8f7c9b6d-x2x4q", "api-5d8f7c9b6d-zq8wn")):

        def in_turn(second, turn=turn):
            return 900 if second == 615 + 15 * turn else 100

        lines += container(every(15), 0.1, in_turn, **pod(name, "cron"))
    return lines + container([1810], 1, 700, born=1809, **pod("blink-0", "cron"))


BARE = {"id": "", "image": ""}
#: How one container is scraped a second time: how often, how much later, and with what labels.
COPIES = {
    "another job": (15, 7, {"job": "cadvisor"}),
    "a leftover service": (30, 11, {"service": "old-kubelet"}),
    "a slower job": (300, 100, {"job": "slow"}),
    "the resource endpoint": (15, 4, {"metrics_path": "/metrics/resource", **BARE}),
    "a job that drops ids": (60, 20, {"job": "agent", "id": ""}),
}
DEVICES = {
    "lvm": {"dm-0": 1, "sda": 1},
    "luks": {"dm-0": 1, "mapper/vault": 1, "nvme0n1": 1},
    "two": {"sda": 0.25, "sdb": 0.75},
    "striped": {"md0": 1, "sda": 0.5, "sdb": 0.5},
    "alone": {"dm-3": 1},
}


def repeated_series():
    lines = []
    for case, (seconds, late, labels) in COPIES.items():
        for times, own in ((every(15), {}), (every(seconds, late), labels)):
            lines += container(times, 1, 300, disks={"sda": 1}, **pod("db-0", case, **own))
            # The copy sees it first.
            brief = [second for second in times if 1200 + 9 * (not own) <= second <= 1800]
            lines += container(brief, 1, 80, born=1190, **pod("brief-0", case, **own))
        lines += container(every(seconds, late), 0.5, 40, **pod("only-0", case, **labels))
    for name, disks in DEVICES.items():
        lines += container(every(15), 0.1, 10, disks=disks, **pod(f"{name}-0", "disks"))
    for job, late in (("one", 0), ("two", 9)):
        own = {"groupname": "web", "instance": "groups", "job": job}
        lines += series(GROUP_CPU, CASES, lambda s: 9000 + s, every(15, late), **own)
        own["memtype"] = "resident"
        lines += series(GROUP_MEMORY, CASES, lambda _: 300 * MIB, every(15, late), **own)
        lines += container(every(15, late), 1, 300, name="web", instance="docker", job=job)
    for node, cluster in (("n1", "east"), ("n2", "west")):
        own = pod("db-0", node, id=f"/kubepods/{cluster}", site=cluster)
        lines += container(every(15), 1, 300, CLUSTER, **own)
    return lines


def uneven_readings():
    lines = container(every(15), 0.5, 50, **pod("fast-0", "paces"))
    lines += container(every(300), 1, 300, **pod("slow-0", "paces", "slow"))
    slowed = [second for second in every(15) if second < 1800 or not second % 300]
    lines += container(slowed, 1, 300, **pod("slowed-0", "slowed"))
    chance = random.Random(3)
    for name, instance, cores in (("a", "stamps", 1), ("b", "stamps", 1), ("c", "stamps", 0)):
        stamps = [second + 8 + chance.randint(-15, 15) for second in every(60)]
        lines += container(stamps, cores, 300, **pod(f"{name}-0", instance))
    lines += container(every(15), 1, 300, **pod("true-0", "leap"))
    leap = pod("leap-0", "leap")
    lines += series(POD_CPU, CASES, lambda s: 9000 + s / 2 + 1e6 * (s > 1800), every(15), **leap)
    for instance in ("stamps", "leap"):
        lines += series("machine_cpu_cores", CASES, lambda _: 2, every(60), instance=instance)
    return lines


def strained_node():
    own = pod("db-0", "node:10250")
    lines = container(every(15), 1, 300, **own)
    lines += series("container_memory_swap", CASES, lambda _: 70 * MIB, every(15), **own)
    waited = "container_cpu_schedstat_runqueue_seconds_total"
    lines += series(waited, CASES, lambda s: 9000 + s / 4, every(15), **own)
    for metric, value, device in (
        ("pressure_cpu_waiting_seconds_total", lambda s: 9000 + s / 2, ""),
        ("network_receive_bytes_total", lambda s: 9000 + s * 3, "eth0"),
        ("network_receive_bytes_total", lambda s: 9000 + s * 5, "lo"),
        ("memory_SwapTotal_bytes", lambda _: 100 * MIB, ""),
        ("memory_SwapFree_bytes", lambda _: 20 * MIB, ""),
    ):
        for host in ("node:9100", "node2:9100"):
            lines += series(f"node_{metric}", CASES, value, every(15), instance=host, device=device)
    return lines


def without(since, until):
    return [second for second in every(15) if not since < second < until]


def broken_series():
    """Each db is 2.5 hours old. The idle ones have used no more CPU time than a new one might."""
    disk, lines = {"disks": {"sda": 1}}, []
    for case in ("busy", "idle", "early", "stranger", "disk", "rerun"):
        lines += container(every(15), 0.1, 10, disks={"sda": 0}, **pod("agent-0", case))
    lines += container(every(15), 0.1, 10, **pod("agent-0", "only writer"))
    for case in ("busy", "only writer"):
        lines += container(without(1200, 1400), 1, 10, **disk, **pod("db-0", case))
    lines += container(without(300, 3300), 0.01, 10, **disk, **pod("db-0", "idle"))
    lines += container(without(-600, 600), 0.01, 10, **disk, **pod("db-0", "early"))
    lines += container(range(1800, 4500, 15), 1, 10, **disk, **pod("db-0", "stranger"))
    lines += container(every(15), 0.01, 10, **pod("db-0", "disk"))
    for metric in (POD_WRITES, POD_READS):
        own = pod("db-0", "disk", device="/dev/sda")
        lines += series(metric, CASES, lambda s: (9000 + s) * MIB, without(600, 1200), **own)
    for born in (600, 1800):
        seconds = range(born + 15, born + 61, 15)
        lines += container(seconds, 1, 10, born=born, **disk, **pod("db-0", "rerun"))
    for seconds, label in ((without(1830, 9999), ""), (without(-9999, 1845), "prod")):
        lines += container(seconds, 0.01, 10, **disk, **pod("db-0", "pods", cluster=label))
        lines += container(seconds, 0.01, 10, **disk, name="db", instance="named", env=label)
        own = {"groupname": "db", "instance": "grouped", "env": label}
        lines += series(GROUP_CPU, CASES, lambda s: (9000 + s) / 100, seconds, **own)
        for way in ("read", "write"):
            metric = f"namedprocess_namegroup_{way}_bytes_total"
            lines += series(metric, CASES, lambda s: (9000 + s) * MIB, seconds, **own)
    lines += container(range(15, 901, 15), 0.5, 10, **pod("db-0", "quarter"))
    lines += container(every(15), 1, 10, FLEET, **pod("web-0", "up"))
    away = without(1200, 2415)
    lines += series(
        "up", FLEET, lambda s: int(s in away), every(15), instance="down", job="kubelet"
    )
    lines += container(without(600, 9999), 1, 10, FLEET, **pod("web-1", "retired"))
    return lines + container(away, 1, 10, FLEET, **disk, **pod("db-0", "down"))


def known_history():
    lines = brief_containers() + repeated_series() + uneven_readings() + strained_node()
    lines += broken_series()
    watched = [second for second in range(0, 3601, 15) if second not in HOLE]
    for instance, load in (("a:9256", 0.5), ("b:9256", 0.25)):
        for mode in ("user", "system"):
            own = {"instance": instance, "mode": mode}

            def steady(second, load=load):
                return 9000 + second * load / 2

            lines += series(GROUP_CPU, GROUPS, steady, watched, groupname="web", **own)
    own = {"instance": "a:9256"}
    for name, value, seconds in (
        ("restarts", lambda s: s - 2430 if s > 2430 else 500 + s, watched),
        ("brief", lambda s: s - 2985, range(3000, 3106, 15)),
    ):
        lines += series(GROUP_CPU, GROUPS, value, seconds, groupname=name, **own)
    for memtype, size in (("resident", 900), ("proportionalResident", 600), ("virtual", 7000)):
        group = {"groupname": "web", "memtype": memtype, **own}
        lines += series(GROUP_MEMORY, GROUPS, lambda s, size=size: size << 20, watched, **group)
    for pod in ("api-5d8f7c9b6d-x2x4q", "api-5d8f7c9b6d-zq8wn"):
        for part in ("api", "POD", ""):
            labels = {
                "namespace": "shop",
                "pod": pod,
                "container": part,
                "name": "ab12",
                **own,
            }
            lines += series(POD_CPU, PODS, lambda s: s / 10, **labels)
    for cgroup, name in (("/", ""), ("/docker", ""), ("/docker/ab12", "db")):
        lines += series(POD_CPU, DOCKER, lambda s: s / 4, id=cgroup, name=name, **own)
    for number in range(600):
        group = {"groupname": f"g{number}", **own}
        lines += series(GROUP_CPU, CROWD, lambda s, n=number: s * n / 1000, (0, 60, 120), **group)
    return "\n".join([*lines, "# EOF\n"])


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    if not shutil.which("promtool"):
        pytest.skip("needs Prometheus")
    folder = tmp_path_factory.mktemp("filled")
    (folder / "history").write_text(known_history())
    fill = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "history", "data"]
    subprocess.run(fill, cwd=folder, check=True, capture_output=True, timeout=PATIENCE)
    with serving(folder, {}, "--query.max-samples=20000") as url:
        yield url


def hour(start):
    return Span(start, start + 3600)


def test_machines_add_up_across_pages_resets_and_a_hole(filled):
    read = Read(filled, span=hour(GROUPS))
    # What was used in the hole cannot be dated, and nor can the scrape that ends it.
    assert read.gaps == [(GROUPS + 1200, GROUPS + 1740)]
    assert read.cpu == pytest.approx({"web": 3000 * 0.75, "restarts": 3000, "brief": 120})
    assert read.cpu_between("brief", GROUPS + 3000, GROUPS + 3060) == 60
    assert read.totals["web"].memory_bytes == 600 << 20
    assert read.opened.origin.machine == "2 machines"
    assert read.opened.origin.lacks == ("disk traffic", "cgroups")


def test_the_span_that_is_compared_with_is_asked_for_too(filled, capsys):
    span = "--since", f"@{GROUPS + 600}", "--until", f"@{GROUPS + 1200}"
    assert main(["--open", filled, "--report", "--json", *span, "--against", f"@{GROUPS}"]) == 0
    report = json.loads(capsys.readouterr().out)
    (web,) = (row for row in report["plots"] if row["label"] == "web")
    assert (web["cpu_seconds"], web["before"]["cpu_seconds"]) == pytest.approx((450, 450), rel=0.03)


def test_one_machines_strain_comes_from_its_node_exporter(filled):
    read = Read(filled, span=hour(CASES), instance="node")
    (total,) = read.totals.values()
    assert (total.wait_ms, total.swap_bytes) == (900_000, 70 * MIB)
    whole = machine_total_of(machine_total(it.machine for it in read.history.outline().headers))
    assert whole[1:] == (1800, None, None, 80 * MIB, 3 * 3600, None)


def test_a_large_fleet_is_added_up_more_cheaply(filled, monkeypatch):
    monkeypatch.setattr(prometheus, "_MOST_EXACT_POINTS", 0)
    read = Read(filled, span=hour(GROUPS))
    assert read.cpu["web"] == pytest.approx(3000 * 0.75, rel=0.01)
    assert read.cpu["restarts"] == pytest.approx(3000, rel=0.01)
    assert len(read.gaps) == 1
    assert "is estimated" in read.remarks[0]


def test_instance_chooses_one_machine(filled):
    for name in ("b", "b:9256"):
        assert Read(f"{filled}/graph?g0.expr=up", span=hour(GROUPS), instance=name).cpu == {
            "web": 750
        }
    with pytest.raises(Failure, match=r"no instance .* it has a:9256, b:9256"):
        Read(filled, span=hour(GROUPS), instance='.*"}')


def test_parent_cgroups_are_not_counted_and_replicas_are_one_plot(filled):
    assert Read(filled, span=hour(PODS)).cpu == pytest.approx({"shop/api": 720})
    assert Read(filled, span=hour(DOCKER)).cpu == pytest.approx({"db": 900})


def test_no_more_plots_are_asked_for_than_are_kept_and_the_total_stays(filled):
    read = Read(filled, span=Span(CROWD, CROWD + 120))
    assert len(read.cpu) <= 512
    assert read.cpu["g599"] == pytest.approx(120 * 0.599)
    assert sum(read.cpu.values()) == pytest.approx(120 * sum(range(600)) / 1000)


def mib(read):
    return {name: total.memory_bytes / MIB for name, total in read.totals.items()}


def minutes(url, instance, span=None):
    """What the reader gives for each step."""
    reader = prometheus.Reader(url, instance, span or hour(CASES), Plots(), Remarks())
    return list(reader.samples())


def mib_by_minute(read):
    spans = ((CASES + 60 * minute, CASES + 60 * minute + 60) for minute in range(60))
    return [sum(t.memory_bytes for t in read.history.excerpt(*span).plots) / MIB for span in spans]


@pytest.mark.parametrize("days_ago", [0, 6])
def test_only_memory_that_was_held_at_once_is_added_up(filled, days_ago):
    span = Span(CASES, CASES + 3600 + days_ago * 86_400)
    read = Read(filled, span=span, instance="cron")
    assert mib(read) == {
        "report": 200,
        "api": 1000,
        "agent-0/agent": 50,
        "blink-0/blink": 700,
    }
    assert read.cpu["report"] == 30 * 30
    # Two at a time, under names that differ by an id.
    assert mib(Read(filled, span=span, instance="ci")) == {"ci-*": 400}


def test_replicas_are_added_up_to_the_last_moment(filled, monkeypatch):
    """The last readings have none after them."""
    now = CASES + every(15)[-1] - 8 + 1
    monkeypatch.setattr(prometheus, "_LOOKS", (60,))
    monkeypatch.setattr(prometheus.time, "time", lambda: now)
    last = minutes(filled, "cron", Span(now - 600, now))[-1]
    assert (last.end, last.table[:, MEMORY].sum()) == (now, 250 * MIB)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("case", COPIES)
def test_a_container_that_is_scraped_twice_counts_once(filled, case, exact, monkeypatch):
    monkeypatch.setattr(prometheus, "_MOST_EXACT_POINTS", math.inf if exact else 0)
    totals = {t.plot.name: t for t in Read(filled, span=hour(CASES), instance=case).totals.values()}
    assert totals["db"].cpu_ns == pytest.approx(3600e9)
    assert totals["db"].written_bytes == pytest.approx(3600 * MIB)
    assert totals["only"].cpu_ns == pytest.approx(1800e9)
    assert totals["brief"].cpu_ns == pytest.approx(610e9, rel=1e-9 if exact else 0.1)
    assert [totals[name].memory_bytes / MIB for name in ("db", "brief", "only")] == [300, 80, 40]


@pytest.mark.parametrize("instance", ["groups", "docker"])
def test_an_exporter_that_is_scraped_twice_counts_once(filled, instance):
    read = Read(filled, span=hour(CASES), instance=instance)
    assert (read.cpu, mib(read)) == ({"web": 3600}, {"web": 300})


def cpu_and_mib_written(read):
    (total,) = (total for total in read.totals.values() if total.plot.name == "db")
    return total.cpu_ns / 1e9, total.written_bytes / MIB


@pytest.mark.parametrize(
    ("instance", "used"),
    [
        ("busy", (3600, 3600)),
        ("only writer", (3600, 3600)),
        ("idle", (36, 3600)),
        ("early", (42, 4200)),
        ("disk", (36, 3600)),
        ("rerun", (120, 120)),
    ],
)
def test_a_series_that_comes_back_is_not_counted_from_zero_unless_reset(filled, instance, used):
    read = Read(filled, span=hour(CASES), instance=instance)
    assert cpu_and_mib_written(read) == pytest.approx(used)
    (remark,) = read.remarks
    assert "readings of 1 of the programs are missing" in remark


def test_an_old_container_that_is_first_seen_brings_no_past_disk_traffic(filled):
    read = Read(filled, span=hour(CASES), instance="stranger")
    assert cpu_and_mib_written(read) == pytest.approx((1800, 1800))


@pytest.mark.parametrize("days_ago", [0, 6])
@pytest.mark.parametrize("instance", ["pods", "named", "grouped"])
def test_a_counter_goes_on_under_new_labels(filled, instance, days_ago):
    read = Read(filled, span=Span(CASES, CASES + 3600 + days_ago * 86_400), instance=instance)
    seconds = every(15)[-1] if days_ago else 3600
    assert cpu_and_mib_written(read) == pytest.approx((seconds / 100, seconds))
    assert not any("missing" in remark for remark in read.remarks)


@pytest.mark.parametrize("exact", [True, False])
def test_one_machines_outage_in_a_fleet_is_told(filled, exact, monkeypatch):
    monkeypatch.setattr(prometheus, "_MOST_EXACT_POINTS", math.inf if exact else 0)
    read = Read(filled, span=hour(FLEET))
    assert cpu_and_mib_written(read)[0] == pytest.approx(2400, abs=15)
    assert "scrapes of down are missing" in read.remarks[-1]
    assert len(read.remarks) == 2 - exact
    alone = Read(filled, span=hour(FLEET), instance="down")
    assert (alone.gaps, len(alone.remarks)) == ([(FLEET + 1200, FLEET + 2400)], 1 - exact)


@pytest.mark.parametrize("start", [FLEET - 1800, FLEET + 1800])
def test_an_outage_at_either_end_of_the_span_is_told(filled, start):
    (remark,) = Read(filled, span=Span(start, start + 3600)).remarks
    assert "scrapes of down are missing" in remark


def test_an_old_hour_that_was_partly_scraped_is_told(filled):
    (remark,) = Read(filled, span=Span(CASES, CASES + 6 * 86_400), instance="quarter").remarks
    assert "about 45 minutes without readings count as recorded" in remark


@pytest.mark.parametrize("instance", ["quarter", "cron", "paces", "slowed", "stamps", *COPIES])
def test_steady_scrapes_need_no_remark(filled, instance):
    assert not Read(filled, span=hour(CASES), instance=instance).remarks


def test_pods_of_one_name_in_two_clusters_both_count(filled):
    (total,) = Read(filled, span=hour(CLUSTER)).totals.values()
    assert (total.cpu_ns, total.memory_bytes) == (7200e9, 600 * MIB)


def test_traffic_through_stacked_devices_counts_once_and_disks_add_up(filled):
    totals = Read(filled, span=hour(CASES), instance="disks").totals.values()
    assert {t.plot.name: t.written_bytes / MIB for t in totals} == dict.fromkeys(DEVICES, 3600)


@pytest.mark.parametrize(("instance", "cores", "held"), [("paces", 1.5, 350), ("slowed", 1, 300)])
def test_slow_readings_are_spread_over_the_time_between_them(filled, instance, cores, held):
    read = Read(filled, span=hour(CASES), instance=instance)
    assert sum(read.cpu.values()) == pytest.approx(3600 * cores)
    assert mib_by_minute(read) == [held] * 60
    assert not read.gaps
    samples = minutes(filled, instance)
    assert len(samples) == (60 if instance == "paces" else 12)
    for sample in samples:
        assert sample.table[:, CPU].sum() / (sample.end - sample.start) == pytest.approx(
            cores * 1e9
        )
        assert not sample.machine.cores


@pytest.mark.parametrize("exact", [True, False])
def test_cadvisors_own_stamps_lose_nothing_on_a_machine_that_is_full(filled, exact, monkeypatch):
    monkeypatch.setattr(prometheus, "_MOST_EXACT_POINTS", math.inf if exact else 0)
    read = Read(filled, span=hour(CASES), instance="stamps")
    # The hour's ends fall between readings.
    assert sorted(read.cpu.values()) == pytest.approx([0, 3600, 3600], abs=60)
    assert mib_by_minute(read) == [900] * 60
    assert not read.gaps
    assert minutes(filled, "stamps")[-1].machine.cores == 2


def test_more_cpu_time_than_the_machine_had_is_doubted(filled):
    read = Read(filled, span=hour(CASES), instance="leap")
    assert sorted(read.cpu.values()) == pytest.approx([1800 - 30, 3600])
    assert sum(each.machine.get("doubted", 0) for each in read.history.outline().headers) == 1


def test_the_servers_own_errors_are_told(filled, monkeypatch):
    with pytest.raises(Failure, match="no CPU metrics"):
        Read(filled)
    with pytest.raises(Failure, match="404"):
        Read(f"{filled}/elsewhere")
    with pytest.raises(Failure, match="at most 400 days"):
        Read(filled, span=Span(0, GROUPS))
    monkeypatch.setattr(prometheus, "_STEPS", (1,))
    with pytest.raises(Failure, match="says bad_data: exceeded maximum resolution"):
        Read(filled, span=Span(GROUPS - 40_000, GROUPS + 600))


def places_in(value):
    """Every container in an answer, with each of its keys."""
    keys = range(len(value))[:3] if isinstance(value, list) else []
    for key in value if isinstance(value, dict) else keys:
        yield value, key
        yield from places_in(value[key])


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_fuzzed_answers_are_read_or_refused(filled, monkeypatch):
    answers, ask, span = [], Server.ask, Span(GROUPS, GROUPS + 300)
    monkeypatch.setattr(Server, "ask", lambda *asked: answers.append(ask(*asked)) or answers[-1])
    assert Read(filled, span=span).cpu
    odd = [None, True, -1, 0, 1e300, math.nan, "NaN", "+Inf", "-5", "", "\ud800", [], {}, [[]]]
    chance, opened = random.Random(1), 0
    for _ in range(300):
        mutant = copy.deepcopy(answers)
        within, key = chance.choice([place for each in mutant for place in places_in(each)])
        within[key] = chance.choice(odd)
        monkeypatch.setattr(Server, "ask", lambda *_, left=mutant: left.pop(0))
        with contextlib.suppress(Failure):
            opened += min(Read(filled, span=span).cpu.values(), default=0) >= 0
    assert 0 < opened < 300


@contextlib.contextmanager
def standing_in(answer):
    """`answer` is given the handler of each request."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            with contextlib.suppress(ConnectionError):
                answer(self)

        def reply(self, status, body, **headers):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            self.wfile.write(body.encode())

        def pass_on(self, url):
            with urllib.request.urlopen(url + self.path) as real:
                self.reply(200, real.read().decode())

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextlib.contextmanager
def answering(status, body, **headers):
    """It notes each request's Authorization, and may repeat it."""
    heard = []

    def answer(request):
        heard.append(request.headers["Authorization"])
        more = {"Location": "/login"} if status == 302 else headers
        request.reply(status, body.replace("HEARD", heard[-1] or ""), **more)

    with standing_in(answer) as url:
        yield url, heard


def test_a_server_with_tenants_is_told_which(filled, monkeypatch):
    def answer(request):
        if request.headers["X-Scope-OrgID"] == "shop":
            return request.pass_on(filled)
        return request.reply(401, "no org id\n")

    with standing_in(answer) as url:
        with pytest.raises(Failure, match=rf"401 Unauthorized \(no org id\); set {TENANT}$"):
            Read(url, span=hour(DOCKER))
        monkeypatch.setenv(TENANT, "shop")
        assert Read(url, span=hour(DOCKER)).cpu == pytest.approx({"db": 900})
        monkeypatch.setenv(TENANT, "shop\r\nVia: me")
        with pytest.raises(Failure, match=f"{TENANT} holds characters"):
            Read(url)


@pytest.fixture
def pauses(monkeypatch):
    asked = []
    monkeypatch.setattr(prometheus_api.time, "sleep", asked.append)
    return asked


def test_a_busy_server_is_asked_again_when_it_says(filled, pauses):
    refusals = {
        3: (429, {"Retry_After": "7"}),
        4: (429, {"Retry_After": "soon"}),
        5: (503, {"Retry_After": "Wed, 21 Oct 2015 07:28:00 GMT"}),
        8: (502, {}),
    }
    requests = itertools.count()

    def answer(request):
        if refusal := refusals.get(next(requests)):
            return request.reply(refusal[0], "too many outstanding requests", **refusal[1])
        return request.pass_on(filled)

    with standing_in(answer) as url:
        assert Read(url, span=hour(DOCKER)).cpu == pytest.approx({"db": 900})
    assert pauses == [7, 2, 0, 1]


@pytest.mark.parametrize(("after", "tries"), [("", 5), ("3600", 1)])
def test_a_server_that_stays_busy_is_quoted(pauses, after, tries):
    with (
        answering(429, "slow down\nplease", Retry_After=after) as (url, heard),
        pytest.raises(Failure, match=r"429 Too Many Requests \(slow down\); try again later"),
    ):
        Read(url)
    assert len(heard) == len(pauses) + 1 == tries


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nVia: ", b"HTTP/1.0 200 OK\r\n\r\n"])
def test_an_answer_that_trickles_is_given_up(start, monkeypatch):
    monkeypatch.setattr(prometheus_api, "_PATIENCE_SECONDS", 0.3)
    given_up = threading.Event()

    def answer(request):
        request.wfile.write(start)
        for _ in range(1000):
            if given_up.wait(0.02):
                return
            request.wfile.write(b" ")

    with standing_in(answer) as url:
        with pytest.raises(Failure, match=r"has not finished an answer in 0\.3 s"):
            Read(url)
        given_up.set()


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (401, "", "401 Unauthorized; check the credentials"),
        (403, "HEARD may not read", r"\(Bearer \*\*\* may not read\); check the credentials"),
        (500, "<html>", "500 Internal Server Error; try again later"),
        (302, "", "to /login"),
        (503, '{"status":"error","errorType":"timeout","error":"HEARD"}', "timeout: Bearer \\*"),
        (200, "<html>", "not as Prometheus does"),
        (200, '{"status":"success","data":[1]}', "not as Prometheus does"),
        (200, "[" * 100_000, "not as Prometheus does"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_token_is_sent_but_never_told_or_passed_on(status, body, cause, monkeypatch):
    monkeypatch.setenv(TOKEN, "made-up-token\n")
    with answering(status, body) as (url, heard), pytest.raises(Failure, match=cause) as refusal:
        Read(url)
    assert set(heard) == {"Bearer made-up-token"}
    assert "made-up" not in str(refusal.value)
    assert status != 302 or len(heard) == 1


def test_a_password_comes_only_from_the_environment(monkeypatch):
    monkeypatch.setenv(USER, "ann")
    monkeypatch.setenv(PASSWORD, "made-up")
    with answering(403, "") as (url, heard):
        for address, cause in ((url.replace("//", "//ann:made-up@"), PASSWORD), (url, "403")):
            with pytest.raises(Failure, match=cause) as refusal:
                Read(address)
            assert "made-up" not in str(refusal.value)
    assert heard == ["Basic YW5uOm1hZGUtdXA="]


@pytest.mark.slow
def test_a_real_exporter_tells_of_a_real_burner(spawn, tmp_path):
    if not shutil.which("prometheus-process-exporter"):
        pytest.skip("needs process-exporter")
    burner = Burner(spawn, tmp_path)
    burner.burn_to(0.5)
    target = free_address()
    flags = ["-procnames", burner.name, "-web.listen-address", target]
    spawn(["prometheus-process-exporter", *flags], stderr=subprocess.DEVNULL)
    job = {"job_name": "processes", "static_configs": [{"targets": [target]}]}
    settings = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
    with serving(tmp_path, settings) as url:

        def scraped_since(wall):
            with urllib.request.urlopen(
                f"{url}/api/v1/query?query=timestamp({GROUP_CPU})"
            ) as reply:
                return any(float(r["value"][1]) > wall for r in json.load(reply)["data"]["result"])

        wait_for(lambda: scraped_since(0))
        began = time.time()
        burner.burn_to(2.5)
        ended = time.time()
        wait_for(lambda: scraped_since(ended))
        read = Read(url)
    in_its_minutes = read.cpu_between(burner.name, began, ended + 1)
    assert read.cpu[burner.name] == in_its_minutes == pytest.approx(2, rel=0.05)
    assert 1 << 20 < read.totals[burner.name].memory_bytes < 1 << 26
