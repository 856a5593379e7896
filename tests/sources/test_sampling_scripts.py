"""Scripts and jobs get plots of their own, and no argument is ever kept."""

import shutil
import subprocess
import sys

import pytest
from helpers import wait_for
from hypothesis import given
from hypothesis import strategies as st
from procfs import FORKED, FakeProcfs, TreeWatcher, Watcher

from isotop._names.labels import label
from isotop.sources import _linux, live
from isotop.sources._portable import PsutilSource

SHELL = "0::/user.slice/user-1000.slice/session-3.scope"
CRON = "0::/system.slice/cron.service"


@pytest.fixture
def proc(tmp_path):
    return FakeProcfs(tmp_path / "proc")


@pytest.fixture
def watcher(proc):
    return Watcher(live(proc.root))


def run(proc, pid, command, name=None, cgroup=SHELL, **facts):
    """In `command`, _ stands for a space within an argument if that is quoted."""
    words = [word.replace("_", " ") if "'" in word else word for word in command.split()]
    name = name or words[0].rpartition("/")[2].lstrip("-")
    line = "".join(word.strip("'") + "\0" for word in words).encode()
    proc.put(pid, name[:15], cgroup=cgroup, cmdline=line, **facts)


COMMANDS = """
    python3 /srv/train.py SECRET | train.py
    /opt/venv/bin/python3.12 -uB -W ignore -Xdev -X utf8 leak.py -c SECRET | leak.py
    python -um http.server SECRET | http.server
    python -mpytest SECRET | pytest
    python -P -m isotop._commands.carve SECRET | isotop
    python --check-hash-based-pycs never -- odd.py | odd.py
    python /srv/shop/src/main.py SECRET | shop
    python 'my_script.py' | my script.py
    python main.py | blog
    python . SECRET | blog
    python -uc SECRET SECRET.py | python
    python -cSECRET | python
    python - SECRET.py | python
    python /dev/stdin SECRET | python
    node --max-old-space-size=4096 -r dotenv/config server.js SECRET | server.js
    node --title SECRET --inspect /app/worker.mjs | worker.mjs
    node --expose-gc /usr/bin/vite SECRET | vite
    node ../api/dist/index.js | api
    node --new-option SECRET app.js | node
    node --no-deprecation /usr/bin/yarn SECRET | yarn
    node --no-new-feature tools/build SECRET | build
    node --trace-warnings tools/build SECRET | build
    node --new-option node_modules/.bin/jest SECRET | jest
    node --new-option https://example.org/bin/SECRET app.js | node
    ruby --new-option /usr/local/bin/bundle SECRET | bundle
    node -pe SECRET.js | node
    node --eval=SECRET SECRET.js | node
    bun --watch run dev SECRET | dev
    bun serve.ts SECRET | serve.ts
    bun exec SECRET.sh | bun
    deno run -A --allow-net --config deno.json bot.ts SECRET | bot.ts
    deno run https://me:SECRET@example.org/tool.ts?key=SECRET | tool.ts
    deno run data:text/javascript,SECRET | deno
    deno eval SECRET.ts | deno
    java -Xmx2g -Dkey=SECRET -jar /opt/shop-1.4.2-SNAPSHOT.jar SECRET | shop.jar
    java -cp a.jar:b.jar --add-opens java.base/java.io=ALL kafka.Kafka SECRET | Kafka
    java com.acme.billing.Main SECRET | billing.Main
    java -p mods -m org.elasticsearch.server/org.Es SECRET | org.elasticsearch.server
    java @options SECRET | java
    ruby -W0 -I lib -rjson bin/rails SECRET | rails
    ruby -ne SECRET | ruby
    ruby -We SECRET | ruby
    perl -w -Mstrict -I lib munin.pl SECRET | munin.pl
    perl -lane SECRET | perl
    perl -de SECRET | perl
    php8.2 -d key=SECRET artisan SECRET | artisan
    php -f cron.php SECRET | cron.php
    php -r SECRET | php
    php -- SECRET | php
    bash -euo pipefail +O extglob deploy.sh SECRET | deploy.sh
    bash --rcfile SECRET | bash
    bash -lc SECRET SECRET.sh | bash
    sh -s SECRET | sh
    bash /dev/fd/63 SECRET | bash
    ksh 'echo_SECRET' | ksh
    fish -C SECRET prompt.fish | prompt.fish
    -zsh | zsh
    grep SECRET.py | grep
"""


@pytest.mark.parametrize("row", COMMANDS.strip().splitlines(), ids=str.strip)
def test_the_script_is_found_past_the_options_and_nothing_else_is_kept(proc, watcher, row):
    command, expected = map(str.strip, row.split("|"))
    run(proc, 7, command)
    (proc.root / "7/cwd").symlink_to("/home/me/blog")
    plot = watcher.sample()[7].plot
    assert label(plot) == expected
    assert plot.name == command.split()[0].rpartition("/")[2].lstrip("-")
    assert "SECRET" not in plot.cgroup


@given(
    st.sampled_from(["python3", "node", "bun", "deno", "java", "ruby", "perl", "php", "bash"]),
    st.lists(st.sampled_from(["-", "--", "-m", "-jar", "run", "..", "/", ""]) | st.text()),
)
def test_any_arguments_give_at_most_one_short_part(proc, interpreter, arguments):
    line = "\0".join([interpreter, *arguments, ""]).encode()
    proc.put(7, interpreter, cmdline=line)
    cgroup, name = Watcher(live(proc.root)).sample()[7].plot
    assert name == interpreter
    assert cgroup.count("/") <= 2
    assert len(cgroup) <= len("/system/script:") + 64


@pytest.mark.parametrize(
    ("name", "command", "expected"),
    [
        ("MainThread", "node /srv/api.js", "api.js"),
        ("MainThread", "node", "node"),
        (".firefox-wrappe", "/run/current-system/sw/bin/firefox", "firefox"),
        (".gnome-shell-wr", "gnome-shell", "gnome-shell"),
        (".telegram-deskt", "/bin/telegram-desktop --key=SECRET", "telegram-desktop"),
        (".mpv-wrapped", "mpv", "mpv"),
        ("unattended-upgr", "/usr/bin/python3 /usr/bin/unattended-upgrade", "unattended-upgrade"),
        ("main.py", "/usr/bin/python3 -u /srv/shop/main.py", "shop"),
        ("worker-12", "python3 pool.py", "worker-12"),
    ],
)
def test_a_name_that_misleads_is_kept_but_not_shown(proc, watcher, name, command, expected):
    run(proc, 7, command, name)
    plot = watcher.sample()[7].plot
    assert (plot.name, label(plot)) == (name, expected)


def test_a_script_run_by_its_own_name_keeps_the_plot_that_it_had(proc, watcher):
    run(proc, 7, "/bin/sh ./backup2.sh", "backup2.sh", cgroup="0::/")
    assert watcher.sample()[7].plot == ("/system", "backup2.sh")


def test_workers_belong_to_the_script_that_started_them(proc, watcher):
    run(proc, 7, "python3 train.py")
    run(proc, 8, "python3 -c 'from_multiprocessing.spawn_import_spawn'", parent=7)
    run(proc, 9, "retitled", "python3", parent=7, flags=FORKED)
    run(proc, 10, "python3 -c pass", parent=7)
    found = watcher.sample()
    assert [label(found[pid].plot) for pid in (8, 9, 10)] == ["train.py", "train.py", "python3"]


@pytest.mark.parametrize(
    ("name", "command", "expected"),
    [
        ("train.py", "/usr/bin/python3 ./train.py", "train.py"),
        ("python3.12", "python3.12 train.py", "train.py"),
        ("sh", "sh entrypoint.sh", "python3"),  # it has adopted an orphan
    ],
)
def test_workers_are_known_under_a_parent_of_another_name(proc, watcher, name, command, expected):
    run(proc, 7, command, name)
    run(proc, 8, "python3 -c 'from_multiprocessing.spawn_import_spawn'", parent=7)
    assert label(watcher.sample()[8].plot) == expected


POOL = """
import multiprocessing, os, sys
if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
        print(pool.apply(os.getpid), flush=True)
        sys.stdin.read()
"""


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_by_macos_s_rules_real_workers_share_their_script_s_plot(spawn, tmp_path, method):
    (tmp_path / "train.py").write_text(POOL)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    child = spawn([sys.executable, "train.py", method], cwd=tmp_path, **pipes)
    worker = int(child.stdout.readline())
    found = Watcher(PsutilSource(mac_rules=True)).sample()
    child.communicate()
    assert found[worker].plot == found[child.pid].plot
    assert label(found[worker].plot) == "train.py"


@pytest.mark.parametrize("starter", ["(sh)", "(ogrotate)", "runc:[2:INIT]"])
def test_a_process_that_is_being_started_counts_as_what_it_starts(proc, watcher, starter):
    facts = {"cgroup": "0::/system.slice/tidy.service", "started": 100.5}
    watcher.sample()
    proc.at(101)
    run(proc, 7, starter, cpu=0.05, **facts)
    watcher.sample()
    assert [*map(label, watcher.usage.live_plots)] == ["init"]
    proc.at(102)
    run(proc, 7, "sh tidy.sh", cpu=0.25, **facts)
    plot = watcher.sample()[7].plot
    assert plot == ("/system.slice/tidy.service/script:tidy.sh", "sh")
    assert +watcher.rain == {"sh": 0.25}
    assert watcher.usage.cpu.keys() == {plot}


@pytest.mark.parametrize(("name", "at_once"), [("(sd-pam)", True), ("(stuck)", False)])
def test_one_that_starts_nothing_keeps_its_name_and_its_time(proc, watcher, name, at_once):
    watcher.sample()
    proc.at(101)
    run(proc, 7, name, cpu=0.05, started=100.5)
    assert (watcher.sample()[7].plot.name == name) == at_once
    proc.at(104)
    assert watcher.sample()[7].plot == (SHELL[3:].replace("-3", "-*"), name)
    assert +watcher.rain == {name: 0.05}


def test_without_script_names_no_interpreter_s_arguments_are_read(proc, monkeypatch):
    run(proc, 7, "python3 train.py")
    paths, read = [], _linux.read
    monkeypatch.setattr(_linux, "read", lambda path, limit: paths.append(path) or read(path, limit))
    assert label(Watcher(live(proc.root, script_names=False)).sample()[7].plot) == "python3"
    assert f"{proc.root}/7/stat" in paths
    assert f"{proc.root}/7/cmdline" not in paths


def test_jobs_are_named_after_the_outermost_build_or_scheduled_command(proc, watcher):
    tree = [
        (10, 1, "make -j4", SHELL, "make"),
        (11, 10, "make -C lib", SHELL, "make"),
        (12, 11, "sh libtool", SHELL, "libtool"),
        (5, 12, "cc1 a.c", SHELL, "cc1 (make)"),  # its PID has wrapped round
        (14, 10, "postgres", "0::/user.slice/db.scope", "postgres"),
        (20, 1, "cron -f", CRON, "cron"),
        (21, 20, "cron -f", CRON, "cron"),
        (22, 21, "sh -c SECRET", CRON, "sh (cron)"),
        (23, 22, "flock /run/lock x", CRON, "flock (cron)"),
        (24, 23, "bash /root/backup.sh", CRON, "backup.sh (cron)"),
        (25, 24, "gzip", CRON, "gzip (backup.sh)"),
        (26, 20, "updatedb", SHELL, "updatedb (cron)"),  # PAM has given it a session
        (27, 26, "find", SHELL, "find (updatedb)"),
        (30, 1, "gzip", "0::/system.slice/logrotate.service", "gzip (logrotate)"),
    ]
    for order, (pid, parent, command, cgroup, _) in enumerate(tree):
        run(proc, pid, command, parent=parent, cgroup=cgroup, started=99 + order / 100)
    found = watcher.sample()
    assert [label(found[row[0]].plot) for row in tree] == [row[-1] for row in tree]
    proc.remove(24)
    run(proc, 25, "gzip", cgroup=CRON, started=found[25].started)
    assert watcher.sample()[25].plot == found[25].plot


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's /proc")
def test_a_script_that_execs_another_moves_to_that_one_s_plot(spawn, tmp_path, monkeypatch):
    monkeypatch.setattr("isotop.sources._procfs.SETTLING_SECONDS", 0)
    (tmp_path / "first.sh").write_text("echo; read x; exec sh second.sh")
    (tmp_path / "second.sh").write_text("echo; read x")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    child = spawn(["sh", "first.sh"], cwd=tmp_path, **pipes)
    watcher = TreeWatcher(child.pid)
    child.stdout.readline()
    assert watcher.sample()[child.pid].plot.cgroup.endswith("/script:first.sh")
    child.stdin.write(b"\n")
    child.stdout.readline()
    assert watcher.sample()[child.pid].plot.cgroup.endswith("/script:second.sh")


@pytest.mark.skipif(not shutil.which("perl"), reason="needs perl")
@pytest.mark.parametrize("mac_rules", [False, True])
def test_psutil_names_real_scripts_too(spawn, tmp_path, mac_rules):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/main.pl").write_text("sleep 300")
    child = spawn(["perl", "-w", "main.pl", "SECRET"], cwd=tmp_path / "shop")
    watcher = Watcher(PsutilSource(mac_rules))
    wait_for(lambda: watcher.sample()[child.pid].plot.cgroup.endswith("/script:shop"), 20)
    assert watcher.sample()[child.pid].plot.name == "perl"


@pytest.mark.parametrize(
    ("name", "command"), [("isotop", "/v/bin/python /v/bin/isotop"), ("python", "python -m isotop")]
)
def test_isotop_and_its_helpers_are_one_plot(proc, watcher, name, command):
    run(proc, 7, command, name)
    run(proc, 8, "/v/bin/python -P -m isotop._commands.precompile", parent=7)
    found = watcher.sample()
    assert (found[8].plot, label(found[8].plot)) == (found[7].plot, "isotop")
