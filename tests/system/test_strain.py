"""Real starvation of CPU, of memory and of a throttled disk, as the machine's recorder tells it."""

import pytest

ISOTOP = "isotop --system"
#: Its threads all want a core, until it is told to rest. Hashing lets go of Python's lock.
CROWD = """#!/usr/bin/python3 -S
import hashlib, os, threading, time
def work():
    while not os.path.exists("/run/rest"):
        hashlib.sha256(bytes(1 << 20))
    time.sleep(999)
for _ in range(8):
    threading.Thread(target=work).start()
"""
SPINNER = "#!/usr/bin/perl\n1 while 1;\n"
#: Each holds MIB, and the hog goes on touching it.
SLEEPER = "#!/usr/bin/perl\nvec($held, ($ARGV[0] << 20) - 1, 8) = 1; sleep 999;\n"
HOG = """#!/usr/bin/perl
vec($held[$_], (1 << 20) - 1, 8) = 1 for 1 .. $ARGV[0];
while (1) { for $mib (1 .. $ARGV[0]) { vec($held[$mib], $_ << 12, 8) = 1 for 0 .. 255 } }
"""


@pytest.fixture(scope="module", autouse=True)
def _recording(guest):
    scripts = {"crowd": CROWD, "spinner": SPINNER, "sleeper": SLEEPER, "hog": HOG}
    for name, text in scripts.items():
        guest.put(f"/usr/local/bin/{name}", text)
    guest.run(f"{ISOTOP} --install-service")
    guest.wait_until(f"{ISOTOP} --report --json | grep -q '\"cpu_stalled_seconds\": [0-9]'")
    yield
    guest.run(f"{ISOTOP} --uninstall-service; rm -r /var/lib/isotop")


def starved(guest, pressure, start, stop):
    """For the clock's next whole minute. Gives its start, its report, and the kernel's stall."""
    total = f"head -1 /proc/pressure/{pressure} | cut -d= -f5"
    began, before, after = guest.run(
        f"""sleep $((60 - $(date +%s) % 60)); date +%s; {total}
        {start}
        sleep $((60 - $(date +%s) % 60)); {total}
        {stop}
        sleep 8"""
    ).stdout.split()[:3]
    minute = int(began) // 60 * 60
    report = guest.json(f"{ISOTOP} --report --json --since @{minute} --until @{minute + 60}")
    return minute, report, (int(after) - int(before)) / 1e6


def check(guest, resource, minute, report, stalled, cause, victim):
    measured = report["machine"][f"{resource}_stalled_seconds"]
    findings = guest.json(f"{ISOTOP} --digest --json --since @{minute} --until @{minute + 60}")
    print(f"{resource}: {measured:.2f} s for {stalled:.2f}", *(it["text"] for it in findings))
    assert measured == pytest.approx(stalled, rel=0.05)
    (found,) = (it for it in findings if it["resource"] == resource)
    assert found["start"] == pytest.approx(minute, abs=2)
    assert (cause in found["label"], victim in found["victim"]) == (True, True)


def test_starved_of_cpu(guest):
    start = "systemd-run -q -u jobs sh -c 'spinner & echo $$! > /run/spinner; exec crowd'"
    facts = starved(guest, "cpu", start, "touch /run/rest; kill $(cat /run/spinner)")
    by_threads = guest.run(
        "cut -d' ' -f2 /proc/$(systemctl show -P MainPID jobs)/task/*/schedstat"
    ).stdout.split()
    plots = guest.json(f"{ISOTOP} --report --json --match crowd")["plots"]
    guest.run("systemctl stop jobs; rm /run/rest /run/spinner")
    waited, counted = sum(it["wait_seconds"] for it in plots), sum(map(int, by_threads)) / 1e9
    print(f"{len(by_threads)} threads waited {waited:.1f} s for {counted:.1f}")
    assert waited == pytest.approx(counted, rel=0.1)
    check(guest, "cpu", *facts, "crowd", "spinner")


def test_starved_of_memory(guest, swap):
    guest.run(
        """systemctl set-property --runtime tight.slice MemoryMax=160M
        systemd-run -q --slice tight sleeper 60"""
    )
    start = "systemd-run -q --slice tight hog 220"
    facts = starved(guest, "memory", start, "systemctl stop tight.slice")
    check(guest, "memory", *facts, "hog", "sleeper")


def test_starved_of_a_throttled_disk(guest):
    guest.run("systemctl set-property --runtime slow.slice 'IOWriteBandwidthMax=/dev/vda 1M'")
    start = """systemd-run -q --slice slow dd if=/dev/zero of=/var/tmp/copy bs=1M oflag=direct
        cp /bin/dd /usr/local/bin/ledger
        systemd-run -q --slice slow ledger if=/dev/zero of=/var/tmp/log bs=4k oflag=direct"""
    stop = "systemctl stop slow.slice; rm /var/tmp/copy /var/tmp/log"
    check(guest, "disk", *starved(guest, "io", start, stop), "dd", "ledger")
