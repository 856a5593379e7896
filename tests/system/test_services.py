"""Both services, under a real systemd."""

import contextlib
import re

import pytest
from guest import SITE_PACKAGES

RECORD = "/var/lib/isotop"
USER_UNIT = "/home/alice/.config/systemd/user/isotop.service"
#: Whose service it is, how to ask isotop about it, and how to ask systemd.
SERVICES = [
    ("alice", "isotop", "systemctl --user"),
    ("root", "isotop --system", "systemctl"),
]
each_service = pytest.mark.parametrize(("user", "isotop", "systemctl"), SERVICES)

WRITER = """#!/usr/bin/python3
import os, time
time.sleep(3)
with open(f"/var/tmp/written-{os.getpid()}", "wb") as file:
    file.write(bytes(20 << 20))
    os.fsync(file.fileno())
time.sleep(900)
"""
SANDBOXED = """#!/usr/bin/python3
import ctypes, socket, sys
pid, allowed, PTRACE_SEIZE = int(sys.argv[1]), [], 0x4206
for name, attempt in {
    "io": lambda: open(f"/proc/{pid}/io").read(),
    "memory": lambda: open(f"/proc/{pid}/mem", "r+b"),
    "ptrace": lambda: ctypes.CDLL(None).ptrace(PTRACE_SEIZE, pid, 0, 0) == 0,
    "network": socket.socket,
    "local socket": lambda: socket.socket(socket.AF_UNIX),
    "file": lambda: open("/run/lock/sandboxed", "w"),
}.items():
    try:
        allowed += [name] * bool(attempt())
    except OSError:
        pass
print("allowed:", *allowed)
"""


@contextlib.contextmanager
def overridden(guest, settings):
    """Restarts the machine's service with more settings. It runs on with them afterwards."""
    override = "/run/systemd/system/isotop.service.d/test.conf"
    guest.put(override, f"[Service]\n{settings}\n", "644")
    try:
        guest.run("systemctl daemon-reload; systemctl restart isotop")
        yield
    finally:
        guest.run(f"rm {override}; systemctl daemon-reload")


def one_line(result):
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1), result
    return result.stderr


def main_pid(guest, user, systemctl):
    return int(guest.run(f"{systemctl} show --property MainPID --value isotop", user).stdout)


@pytest.fixture(scope="class")
def installed(guest):
    """alice may read the system's logs, and bob may not."""
    for user in ("alice", "bob"):
        guest.log_out(user)
    guest.run("gpasswd --add alice systemd-journal; loginctl enable-linger alice")
    said = {
        "alice": guest.run("XDG_CONFIG_HOME=~/conf isotop --install-service", "alice").stdout,
        "root": guest.run("umask 077; sudo isotop --system --install-service").stdout,
    }
    yield said
    for user, isotop, _ in SERVICES:
        guest.run(f"{isotop} --uninstall-service", user)
    guest.log_out("alice")
    guest.run("gpasswd --delete alice systemd-journal; loginctl disable-linger alice")
    guest.run(f"rm -r {RECORD} /home/alice/.local/share/isotop")


@pytest.fixture(scope="class")
def writer(guest, installed):
    """A service of bob's, which has written 20 MiB."""
    guest.put("/usr/local/bin/writer.py", WRITER)
    guest.run("systemd-run --quiet --unit writer --uid bob writer.py")
    guest.wait_until("[ $(cat /var/tmp/written-* | wc -c) -ge 20971520 ]")
    yield
    guest.run("systemctl stop writer || true; rm -f /var/tmp/written-* /usr/local/bin/writer.py")


@pytest.mark.usefixtures("installed")
class TestInstalled:
    """In order: the last two reboot and uninstall."""

    @each_service
    def test_it_records(self, guest, installed, user, isotop, systemctl):
        assert "It is recording to" in installed[user]
        status = guest.json(f"{isotop} --status --json", user)
        assert (status["recording"], status["notes"]) == (True, [])
        assert status["pid"] == main_pid(guest, user, systemctl)
        assert status["service"] in (USER_UNIT, "/etc/systemd/system/isotop.service")

    def test_the_machines_sees_another_users_disk_traffic(self, guest, writer):
        guest.run("sleep 5")
        report = "isotop --system --report --since 1h --json --match writer.py"
        (plot,) = guest.json(report, "alice")["plots"]
        assert plot["written_bytes"] == pytest.approx(20 << 20, rel=0.05)

    def test_the_machines_sees_dockers_names(self, guest):
        guest.run(
            """systemctl start docker; tar -C /bin -c busybox | docker import - services-test
            docker run --detach --network none --name billing services-test /busybox sleep 900"""
        )
        try:
            guest.wait_until("isotop --system --report --since 1h | grep -q billing", timeout=120)
        finally:
            guest.run(
                "docker rm -f billing; docker rmi services-test; systemctl stop docker containerd"
            )

    def test_the_machines_is_not_root_and_is_sandboxed(self, guest):
        pid = main_pid(guest, "root", "systemctl")
        status = dict(re.findall(r"(\w+):\t(.*)", guest.run(f"cat /proc/{pid}/status").stdout))
        assert "0" not in status["Uid"].split() + status["Gid"].split()
        dac_read_search, sys_ptrace = 1 << 2, 1 << 19
        assert (
            int(status["CapEff"], 16) == int(status["CapBnd"], 16) == dac_read_search | sys_ptrace
        )
        assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
        verdict = guest.run("systemd-analyze security isotop").stdout
        assert float(re.search(r"level for isotop.service: ([\d.]+)", verdict)[1]) <= 2.5

    def test_the_sandbox_allows_reading_and_no_more(self, guest, writer):
        pid = guest.run("systemctl show -P MainPID writer").stdout.strip()
        guest.put("/usr/local/bin/try-the-sandbox", SANDBOXED)
        with overridden(guest, f"ExecStartPre=/usr/local/bin/try-the-sandbox {pid}"):
            guest.wait_until("journalctl -u isotop | grep -q allowed:")
        said = guest.run("journalctl -u isotop -o cat | grep allowed: | tail -n1").stdout
        assert said == "allowed: io\n"

    @each_service
    def test_it_outlasts_hogs_and_is_back_at_once(self, guest, user, isotop, systemctl):
        pid = main_pid(guest, user, systemctl)
        lowest = {"root": "-900\n", "alice": "100\n"}[user]  # her other services have 200
        assert guest.run(f"cat /proc/{pid}/oom_score_adj").stdout == lowest
        for signal in ("KILL", "TERM"):
            guest.run(f"kill -{signal} {pid}")
            is_back = f"{systemctl} show -P MainPID isotop | grep -qvx -e 0 -e {pid}"
            guest.wait_until(is_back, user, timeout=20)
            guest.wait_until(f"{isotop} --status", user)
            pid = main_pid(guest, user, systemctl)

    def test_the_child_carves_in_the_sandbox(self, guest):
        """With a recorder that does not wait ten minutes to start it."""
        guest.put(
            "/usr/local/bin/carve-at-once",
            "#!/opt/isotop/bin/python\n"
            "from isotop import cli\n"
            "from isotop._commands import carve\n"
            "carve.FIRST_CHECK_SECONDS = 0\n"
            "cli.main(['--record', '--wait'])\n",
        )
        child = "pgrep -u isotop-recorder -f _commands.carve"
        with overridden(guest, "ExecStart=\nExecStart=/usr/local/bin/carve-at-once"):
            guest.wait_until(f"grep -qx 1000 /proc/$({child})/oom_score_adj", timeout=120)
            guest.wait_until(f"! {child}", timeout=1800)
        assert "not carved" not in guest.run("journalctl -u isotop").stdout
        guest.run(f"ls {RECORD}/canyon-*.bin")
        assert guest.run("find /var/cache/isotop -type f").stdout, "its kernels are kept"

    def test_only_readers_of_the_logs_can_read_the_machines(self, guest):
        guest.wait_until("find /dev/shm -user isotop-recorder | grep -q .")
        files = guest.run(f"find {RECORD} /dev/shm -type f -user isotop-recorder").stdout.split()
        assert {"lock", "sqlite", "tail"} <= {file.rpartition(".")[2] for file in files}
        modes = guest.run(f"stat -c '%a %G' {' '.join(files)}").stdout.splitlines()
        assert set(modes) == {"640 systemd-journal"}
        guest.run(f"cat {' '.join(files)} > /dev/null", "alice")
        refused = guest.run(f"cat {' '.join(files)}", "bob", check=False)
        assert (refused.stdout, refused.stderr.count("Permission denied")) == ("", len(files))
        for user in ("alice", "bob"):
            assert not guest.run(f"find {RECORD} -writable", user, check=False).stdout
            assert "denied" in guest.run("ls /var/cache/isotop", user, check=False).stderr

    @pytest.mark.parametrize("flags", ["--status", "--digest", "--display terminal"])
    def test_anyone_else_gets_one_line(self, guest, flags):
        said = one_line(guest.run(f"isotop --system {flags}", "bob", check=False))
        assert "only the group systemd-journal may read" in said

    def test_only_root_removes_it(self, guest):
        said = one_line(guest.run("isotop --system --uninstall-service", "alice", check=False))
        assert "use sudo" in said

    def test_readers_see_the_last_seconds_and_write_nothing(self, guest):
        before = float(guest.run("date +%s; sleep 5").stdout)
        assert guest.json("isotop --system --status --json", "alice")["last_sample"] > before
        guest.run("isotop --system --digest")
        guest.run("isotop --system --export - | isotop --open - --report", "alice")
        assert not guest.run(f"find {RECORD} ! -user isotop-recorder").stdout

    def test_both_survive_a_reboot(self, guest):
        def statuses():
            return [guest.json(f"{isotop} --status --json", user) for user, isotop, _ in SERVICES]

        before = statuses()
        guest.reboot()
        # Nobody has logged in yet.
        guest.wait_until("[ $(journalctl -b -o cat | grep -c '^isotop: recording to') = 2 ]")
        guest.run("sleep 5")
        for old, new in zip(before, statuses(), strict=True):
            assert new["history_since"] == old["history_since"]
            assert new["last_sample"] > new["recording_since"] > old["last_sample"]

    @each_service
    def test_it_uninstalls_and_keeps_the_record(self, guest, user, isotop, systemctl):
        pid = main_pid(guest, user, systemctl)
        owner = guest.run(f"stat -c %U /proc/{pid}").stdout.strip()
        guest.run(f"{isotop} --uninstall-service", user)
        guest.run(f"[ ! -e /proc/{pid} ]")
        assert "isotop" not in guest.run(f"{systemctl} list-units --all", user).stdout
        places = "/etc/systemd /var/cache" if user == "root" else "/home/alice -path '*/systemd/*'"
        assert not guest.run(f"find {places} -name 'isotop*'; find /dev/shm -user {owner}").stdout
        assert guest.run(f"{isotop} --status", user, check=False).returncode == 3
        assert guest.json(f"{isotop} --report --json", user)["cpu_seconds"] > 0


def test_a_manager_with_a_config_home_of_its_own_finds_the_unit(guest):
    override = "/run/systemd/system/user@1001.service.d/config.conf"
    guest.log_out("bob")
    guest.put(override, "[Service]\nEnvironment=XDG_CONFIG_HOME=/home/bob/conf\n", "644")
    guest.run("systemctl daemon-reload; systemctl stop user@1001")
    try:
        for _ in range(2):
            guest.run("XDG_CONFIG_HOME=~/conf isotop --install-service", "bob")
        guest.run("test -L ~/conf/systemd/user/isotop.service; isotop --uninstall-service", "bob")
        assert not guest.run("find /home/bob -name isotop.service").stdout
    finally:
        guest.log_out("bob")
        guest.run(f"rm -rf {override} /home/bob/.local/share/isotop; systemctl daemon-reload")
        guest.run("systemctl stop user@1001")


PTH = f"{SITE_PACKAGES}/more.pth"


@pytest.mark.parametrize(
    ("blamed", "spoil", "mend"),
    [
        ("/usr/bin/python3.11", "chown bob $x", "chown root $x"),
        ("/usr/bin/python3", "chown -h bob $x", "chown -h root $x"),
        ("/usr/lib/python3.11/json/__init__.py", "chmod o+w $x", "chmod o-w $x"),
        ("/opt", "chmod g+w $x", "chmod g-w $x"),
        ("/opt/isotop/pyvenv.cfg", "setfacl -m u:bob:rw $x", "setfacl -b $x"),
        (f"{SITE_PACKAGES}/isotop/cli.py", "chown bob $x", "chown root $x"),
        (PTH, "touch $x; chown bob $x", "rm $x"),
        ("/home/bob", f"echo $x/.ssh > {PTH}", f"rm {PTH}"),
        ("/tmp", f"ln -s /tmp/not-yet {SITE_PACKAGES}/a.py", f"rm {SITE_PACKAGES}/a.py"),
        ("/etc/isotop", "install -d -o bob $x", "rmdir $x"),
    ],
)
def test_code_that_another_user_could_change_is_refused(guest, blamed, spoil, mend):
    guest.run(f"x={blamed}; {spoil}")
    try:
        said = one_line(guest.run("isotop --system --install-service", check=False))
    finally:
        guest.run(f"x={blamed}; {mend}")
    assert re.match(rf"isotop: {blamed} (does not belong to root|may be written by others)", said)
    guest.run("[ ! -e /etc/systemd/system/isotop.service ]")
