"""The guest has what the other tests rely on."""

import isotop


def test_it_runs_this_source_in_a_real_login_with_no_network(guest):
    assert guest.run("isotop --version", "bob").stdout == f"isotop {isotop.__version__}\n"
    assert "/user-1001.slice/session-" in guest.run("cat /proc/self/cgroup", "bob").stdout
    assert guest.run("ls /sys/class/net").stdout.split() == ["lo"]
    guest.log_out("bob")


def test_it_can_be_starved(guest, swap, oomd):
    assert guest.run("ls /proc/pressure").stdout.split() == ["cpu", "io", "memory"]
    assert "/swap" in guest.run("cat /proc/swaps").stdout
    assert "Swap Used Limit" in guest.run("oomctl").stdout
    throttled = "systemd-run --quiet --pipe --unit slow -p 'IOWriteBandwidthMax=/dev/vda 1M'"
    limit = guest.run(f"{throttled} cat /sys/fs/cgroup/system.slice/slow.service/io.max").stdout
    assert "wbps=1000000" in limit
