"""A real Prometheus on loopback, scraping a real exporter or filled by promtool."""

import contextlib
import copy
import http.server
import json
import math
import random
import re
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
from isotop._logs import prometheus
from isotop._logs.prometheus_api import PASSWORD, TOKEN, USER, Server

#: Half an hour on each side of a midnight, where a page ends.
GROUPS = 1_700_004_600
PODS, DOCKER, CROWD = (GROUPS + days * 86_400 for days in (2, 4, 6))
HOLE = range(1200 + 1, 1800)
GROUP_CPU = "namedprocess_namegroup_cpu_seconds_total"
GROUP_MEMORY = "namedprocess_namegroup_memory_bytes"
POD_CPU = "container_cpu_usage_seconds_total"


@pytest.fixture(autouse=True)
def _direct(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in (TOKEN, USER, PASSWORD):
        monkeypatch.delenv(name, raising=False)


@contextlib.contextmanager
def serving(folder, settings, *flags):
    if not shutil.which("prometheus"):
        pytest.skip("needs Prometheus")
    (folder / "prometheus.yml").write_text(json.dumps(settings))
    command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", *flags]
    command += ["--web.listen-address=127.0.0.1:0", "--storage.tsdb.retention.time=99y"]
    log = folder / "log"
    with log.open("w") as out, subprocess.Popen(command, cwd=folder, stderr=out) as server:
        try:
            wait_for(lambda: "Server is ready" in log.read_text() or server.poll() is not None)
            found = wait_for(lambda: re.search(r'"Listening on" address=(\S+)', log.read_text()), 9)
            yield f"http://{found[1]}"
        finally:
            server.kill()


def series(metric, start, value, seconds=range(0, 3601, 15), **labels):
    """Scraped 7 s after each round time."""
    name = (
        metric + "{" + ",".join(f"{key}={json.dumps(text)}" for key, text in labels.items()) + "}"
    )
    return [f"{name} {value(second)} {start + second - 8}" for second in seconds]


def known_history():
    lines = []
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
        for container in ("api", "POD", ""):
            labels = {
                "namespace": "shop",
                "pod": pod,
                "container": container,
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


def test_a_large_fleet_is_added_up_by_rate(filled, monkeypatch):
    monkeypatch.setattr(prometheus, "_MOST_EXACT_POINTS", 0)
    read = Read(filled, span=hour(GROUPS))
    assert read.cpu["web"] == pytest.approx(3000 * 0.75, rel=0.01)
    assert read.cpu["restarts"] == pytest.approx(3000, rel=0.01)
    assert len(read.gaps) == 1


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
def answering(status, body):
    """A stand-in, which notes each request's Authorization and may repeat it."""
    heard = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.headers["Authorization"])
            self.send_response(status)
            self.send_header(*("Location", "/login") if status == 302 else ("Via", "test"))
            self.end_headers()
            self.wfile.write(body.replace("HEARD", heard[-1] or "").encode())

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", heard
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (401, "", "401 Unauthorized; check the credentials"),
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


def test_a_real_exporter_tells_of_a_real_burner(spawn, tmp_path):
    if not shutil.which("prometheus-process-exporter"):
        pytest.skip("needs process-exporter")
    burner = Burner(spawn, tmp_path)
    burner.burn_to(0.5)
    with http.server.HTTPServer(("127.0.0.1", 0), None) as placeholder:
        target = f"127.0.0.1:{placeholder.server_port}"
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
