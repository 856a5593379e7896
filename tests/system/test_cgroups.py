"""Real units, containers and kills, as an ordinary user's recorder and the machine's see them."""

import re

import pytest

MIB = 1 << 20
RECORDERS = [("alice", "isotop"), ("root", "isotop --system")]
each_recorder = pytest.mark.parametrize(("user", "isotop"), RECORDERS)

#: MIB SECONDS. It writes so much, in a child too brief to sample, and then computes.
JOB = """#!/bin/sh
busybox dd if=/dev/zero of=/var/tmp/job-$1 bs=1M count=$1 conv=fsync; busybox rm /var/tmp/job-$1
busybox awk "BEGIN { end = systime() + $2; while (systime() < end) for (i = 0; i < 1000; i++); }"
"""
#: MIB_A_STEP SECONDS_A_STEP. Perl starts many times faster than Python.
LEAK = """#!/usr/bin/perl
while (1) { vec($held[@held], ($ARGV[0] << 20) - 1, 8) = 1; select undef, undef, undef, $ARGV[1] }
"""
BYSTANDER = """#!/usr/bin/perl
sub kills { open my $file, "/proc/vmstat"; (grep /^oom_kill/, <$file>)[0] }
vec($held, ($ARGV[0] << 20) - 1, 8) = 1;
$before = kills; open READY, ">/run/ready";
select undef, undef, undef, 0.2 while kills eq $before;
"""
#: What each workload's plots have in their cgroup's path, and that cgroup.
WORKLOADS = {
    "service": ("/shopd.service", "system.slice/shopd.service"),
    "timer": ("/rotate.service", "system.slice/system-rotate.slice"),
    "cron": ("/cron.service", "system.slice/cron.service"),
    "docker": ("/docker-*.scope", "system.slice/docker-*.scope"),
    "podman": ("/libpod-*.scope", "user.slice/user-1000.slice/*/user.slice/libpod-?[^o]*.scope"),
}


@pytest.fixture(scope="module")
def recording(guest):
    guest.run("systemctl stop cron")
    for user, isotop in RECORDERS:
        # An emulated recorder on a busy host may begin after the installer has stopped waiting.
        guest.run(f"{isotop} --install-service", user, check=False)
        guest.wait_until(f"{isotop} --status", user)
    yield
    for user, isotop in RECORDERS:
        guest.run(f"{isotop} --uninstall-service", user)
    guest.run("rm -r /var/lib/isotop /home/alice/.local/share/isotop; systemctl start cron")


@pytest.fixture(scope="module")
def counted(guest, recording):
    """Runs each workload, and gives its cgroup's CPU seconds and bytes written, or None."""
    guest.put("/usr/local/bin/job", JOB)
    guest.run(
        """mkdir -p /tmp/image/{bin,var/tmp}; cp /bin/busybox /usr/local/bin/job /tmp/image/bin
        ln -sf busybox /tmp/image/bin/sh; tar -C /tmp/image -cf /tmp/image.tar .
        systemctl start docker; docker import /tmp/image.tar job
        echo '* * * * * root rm /etc/cron.d/job; /usr/local/bin/job 50 4; touch /run/cron-done' \\
            > /etc/cron.d/job
        systemctl start cron system-rotate.slice; sleep 2  # the slice keeps the timer's counts
        systemd-run -q -u shopd --uid bob sh -c 'job 100 6; exec sleep 999'
        systemd-run -q -u rotate --slice system-rotate --on-active=1 --on-unit-active=3 \\
            --timer-property=AccuracySec=100ms \\
            dd if=/dev/zero of=/var/tmp/r bs=1M count=10 conv=fsync
        sleep 24; systemctl stop rotate.timer
        docker run -d --network none --name billing job sh -c 'job 70 6; exec busybox sleep 999'"""
    )
    guest.run(
        """podman import -q /tmp/image.tar job
        podman run -d --network none --name web job sh -c 'job 40 6; exec busybox sleep 999'""",
        "alice",
    )
    guest.wait_until("[ -e /run/cron-done ] && [ $(pgrep -cf '^(busybox )?sleep 999') = 3 ]")
    guest.run("sync; sleep 15")
    counts = {}
    for name, (_, path) in WORKLOADS.items():
        files = guest.run(
            f"cd /sys/fs/cgroup/{path}; cat cpu.stat; cat io.stat || echo none"
        ).stdout
        written = None if "none" in files else sum(map(int, re.findall(r"wbytes=(\d+)", files)))
        counts[name] = int(files.split()[1]) / 1e6, written
    yield counts
    guest.run("podman rm -ft0 web; podman rmi job", "alice")
    guest.run(
        """docker rm -f billing; docker rmi job; rm -r /tmp/image* /run/cron-done /var/tmp/r
        systemctl stop shopd docker containerd system-rotate.slice"""
    )


@each_recorder
def test_each_workload_comes_within_5_percent_of_its_cgroup(guest, counted, user, isotop):
    plots = guest.json(f"{isotop} --report --since 1h --json", user)["plots"]
    found, wanted = {}, {}
    for name, (part, _) in WORKLOADS.items():
        its = [plot for plot in plots if part in plot["cgroup"]]
        cpu, written = (sum(it[key] or 0 for it in its) for key in ("cpu_seconds", "written_bytes"))
        found[name, "cpu"], found[name, "MiB"] = cpu, written / MIB
        # A user's own units have no io.stat, but it is known what the job writes.
        wanted[name, "cpu"], wanted[name, "MiB"] = (
            counted[name][0],
            (counted[name][1] or 40 * MIB) / MIB,
        )
    print(*(f"{key}: {found[key]:.2f} for {wanted[key]:.2f}" for key in found), sep="\n")
    assert found == pytest.approx(wanted, rel=0.05)


def kills_told(guest, user, isotop, since):
    findings = guest.json(f"{isotop} --digest --since 1h --json", user)
    print(*(each["text"] for each in findings), sep="\n")
    return [each for each in findings if each["end"] >= since]


def now(guest):
    return float(guest.run("date +%s").stdout)


@pytest.fixture(scope="module")
def killed(guest, recording):
    """Ten kills, each with a bystander that ends just then. Gives the victims' sizes, by name."""
    since = now(guest)
    guest.put("/usr/local/bin/innocent.pl", BYSTANDER)
    # Each round's victims: a name, a limit in MiB, and how fast it leaks.
    rounds = [
        [("ant", 12, "20 0")],
        [("bee", 130, "10 0.3")],
        [("cat", 40, "5 0.3")],
        [("dog", 250, "50 0")],
        [("eel", 8, "20 0")],
        [("fox", 120, "20 0.5"), ("gnu", 120, "20 0.5")],
        [("hen", 60, "80 0")],
        [("imp", 110, "5 0.1")],
        [("jay", None, "40 0.3")],
    ]
    for number, victims in enumerate(rounds):
        script = f"""rm -f /run/ready
            systemd-run -q -u innocent{number} innocent.pl {100 + number % 2 * 60}
            until [ -e /run/ready ]; do sleep 1; done; sleep 2\n"""
        for name, limit, pace in victims:
            guest.put(f"/usr/local/bin/{name}.pl", LEAK)
            limited = f"-p MemoryMax={limit}M" if limit else ""
            script += f"systemd-run -q --wait --collect -u {name} {limited} {name}.pl {pace} &\n"
        guest.run(script + "wait; sleep 4")
    log = guest.run("sleep 8; dmesg --read-clear").stdout
    found = re.findall(r"Killed process \d+ \((.+?)\).* anon-rss:(\d+)kB", log)
    assert len(found) == 10
    return since, {name: int(kib) >> 10 for name, kib in found}


@each_recorder
def test_ten_kills_name_every_large_victim_and_no_innocent(guest, killed, user, isotop):
    since, sizes = killed
    findings = kills_told(guest, user, isotop, since)
    kills = [each for each in findings if each["kind"] == "oom"]
    assert sum(each["amount"] for each in kills) == 10
    places = {name.replace(".pl", ".service") for name in sizes} | {"system.slice"}
    named = {each["name"] for each in kills}
    assert named <= sizes.keys() | places
    # dog is dead within a second, so whether any sample shows its size is chance.
    assert {name for name, mib in sizes.items() if mib >= 100} - {"dog.pl"} <= named
    assert named & {"dog.pl", "dog.service"}
    assert "jay.pl" in {each["name"] for each in findings if each["kind"] == "growth"}
    gaps = guest.json(f"{isotop} --report --since 1h --json", user)["gaps"]
    assert {gap["reason"] for gap in gaps if gap["end"] >= since} <= {"stall"}


@pytest.mark.usefixtures("recording", "swap", "oomd")
def test_a_kill_by_systemd_oomd_is_told(guest):
    since = now(guest)
    guest.put("/usr/local/bin/owl.pl", LEAK)
    guest.run(
        """systemctl start system-short.slice
        systemctl set-property --runtime system-short.slice \\
            ManagedOOMMemoryPressure=kill ManagedOOMMemoryPressureLimit=5%
        systemd-run -q --wait --collect -u owl --slice system-short -p MemoryHigh=120M \\
            owl.pl 10 0.2 || true
        sleep 10; systemctl stop system-short.slice; journalctl -u systemd-oomd | grep Killed"""
    )
    for user, isotop in RECORDERS:
        (kill,) = (it for it in kills_told(guest, user, isotop, since) if it["kind"] == "oom")
        assert re.match(r"owl.pl was killed by systemd-oomd", kill["text"])


@pytest.mark.usefixtures("recording")
def test_a_kill_while_the_recorder_was_away_is_told(guest):
    since = now(guest)
    guest.run(
        """systemctl stop isotop
        systemd-run -q --wait --collect -p MemoryMax=12M tail /dev/zero || true
        systemctl start isotop"""
    )
    guest.wait_until("isotop --system --digest --json | grep -q 'was not recording'", timeout=90)
    (kill,) = (it for it in kills_told(guest, *RECORDERS[1], since) if it["kind"] == "oom")
    assert (kill["amount"], kill["name"]) == (1, None)


@pytest.mark.usefixtures("recording")
def test_huge_pages_and_a_deleted_file(guest):
    guest.put(
        "/usr/local/bin/huge.py",
        "#!/usr/bin/python3\n"
        "import mmap, os, time\n"
        "held = mmap.mmap(-1, 200 << 20, mmap.MAP_PRIVATE | 0x40000)  # MAP_HUGETLB\n"
        "held[:: 2 << 20] = bytes(100)\n"
        "with open('/var/tmp/brief', 'wb') as file:\n"
        "    file.write(bytes(10 << 20))\n"
        "time.sleep(4); os.unlink('/var/tmp/brief'); time.sleep(4)\n",
    )
    guest.run("sysctl -q vm.nr_hugepages=100; sync")
    try:
        guest.run("huge.py; sleep 5", "alice")
    finally:
        guest.run("sysctl -q vm.nr_hugepages=0")
    for user, isotop in RECORDERS:
        (plot,) = guest.json(f"{isotop} --report --since 1h --json --match huge.py", user)["plots"]
        assert 200 * MIB < plot["memory_bytes"] < 250 * MIB
        assert plot["written_bytes"] < MIB
