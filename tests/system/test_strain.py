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
#: Each resource's cause and victim. They are starved in this order, each for a minute of the clock.
CASES = {"disk": ("dd", "ledger"), "cpu": ("crowd", "spinner"), "memory": ("hog", "sleeper")}
WORKLOAD = """
next_minute() {
    sleep $((60 - EPOCHSECONDS % 60)); echo $EPOCHSECONDS
    for name in io cpu memory; do read -r line < /proc/pressure/$name; echo ${line##*=}; done
}
write() { systemd-run -q --slice slow $1 if=/dev/zero of=/var/tmp/$1 bs=$2 oflag=direct; }
fallocate -l 400M /swap; chmod 600 /swap; mkswap -q /swap; swapon /swap
cp /bin/dd /usr/local/bin/ledger
systemctl set-property --runtime slow.slice 'IOWriteBandwidthMax=/dev/vda 1M'
systemctl set-property --runtime tight.slice MemoryMax=100M
systemd-run -q --slice tight sleeper 50
next_minute; write dd 1M; write ledger 4k
next_minute; systemctl kill slow.slice; spinner & spinner=$!; crowd & crowd=$!
next_minute; touch /run/rest; kill $spinner; systemd-run -q --slice tight hog 130
next_minute; systemctl stop tight.slice slow.slice
sleep 5; cut -d' ' -f2 /proc/$crowd/task/*/schedstat; kill $crowd
swapoff /swap; rm /swap /run/rest /var/tmp/dd /var/tmp/ledger
"""


@pytest.fixture(scope="module")
def starved(guest):
    """The kernel's readings at each minute's edge, and of each thread; a report; the digest."""
    scripts = {"crowd": CROWD, "spinner": SPINNER, "sleeper": SLEEPER, "hog": HOG}
    for name, text in scripts.items():
        guest.put(f"/usr/local/bin/{name}", text)
    guest.run(f"{ISOTOP} --install-service")
    numbers = list(map(int, guest.run(WORKLOAD).stdout.split()))
    edges, threads = [numbers[at : at + 4] for at in range(0, 16, 4)], numbers[16:]
    asked = f"--json --since @{edges[0][0] // 60 * 60}"
    report = guest.json(f"{ISOTOP} --report --every 1min {asked}")
    yield edges, threads, report, guest.json(f"{ISOTOP} --digest {asked}")
    guest.run(f"{ISOTOP} --uninstall-service; rm -r /var/lib/isotop")


@pytest.mark.parametrize(("minute", "resource"), list(enumerate(CASES)))
def test_stalled_time_is_within_5_percent_of_the_kernels(starved, minute, resource):
    edges, _, report, _ = starved
    stalled = (edges[minute + 1][1 + minute] - edges[minute][1 + minute]) / 1e6
    measured = report["machine"][minute][f"{resource}_stalled_seconds"]
    print(f"{resource}: {measured:.2f} s for {stalled:.2f}")
    assert measured == pytest.approx(stalled, rel=0.05)


@pytest.mark.parametrize(("minute", "resource"), list(enumerate(CASES)))
def test_the_digest_names_the_resource_the_minute_the_cause_and_the_victim(
    starved, minute, resource
):
    edges, _, _, findings = starved
    (found,) = (each for each in findings if each["resource"] == resource)
    print(found["text"], f"It began {found['start'] - edges[minute][0]:+.0f} s from its minute.")
    assert found["start"] == pytest.approx(edges[minute][0], abs=5)
    assert [found[key].split()[0] for key in ("label", "victim")] == [*CASES[resource]]


def test_a_many_threaded_jobs_wait_is_within_10_percent_of_its_threads(starved):
    _, threads, report, _ = starved
    waited = sum(each["wait_seconds"] for each in report["plots"] if "crowd" in each["label"])
    print(f"{len(threads)} threads waited {waited:.1f} s for {sum(threads) / 1e9:.1f}")
    assert waited == pytest.approx(sum(threads) / 1e9, rel=0.1)
