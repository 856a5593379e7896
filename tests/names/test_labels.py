from fnmatch import fnmatch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isotop._names.labels import label
from isotop._names.naming import HIDDEN, Naming, Rule
from isotop.model import Plot

APPS = "/user.slice/user-1000.slice/user@1000.service/app.slice"


@pytest.mark.parametrize(
    ("cgroup", "name", "expected"),
    [
        (f"{APPS}/app-gnome-firefox-*.scope", "Isolated Web Co", "firefox: Isolated Web Co"),
        (f"{APPS}/app-gnome-firefox-*.scope", "firefox-bin", "firefox-bin"),
        (f"{APPS}/app-flatpak-org.mozilla.firefox-*.scope", "RDD Process", "firefox: RDD Process"),
        (f"{APPS}/snap.firefox.firefox-*.scope", "WebExtensions", "firefox: WebExtensions"),
        (f"{APPS}/app-com.spotify.Client@*.service", "bwrap", "spotify: bwrap"),
        (f"{APPS}/app-google\\x2dchrome@*.service", "cat", "google-chrome: cat"),
        (f"{APPS}/app-gnome-code-*.scope/script:train.py", "python3", "train.py"),
        (f"{APPS}/app-gnome-code-*.scope/job:cargo", "rustc", "rustc (cargo)"),
        (f"{APPS}/app-org.kde.konsole-*.scope/tab(*).scope", "vim", "vim"),
        (f"{APPS}/app-org.gnome.Terminal.slice/vte-spawn-*.scope", "vim", "vim"),
        (f"{APPS}/app-Hyprland-foot-*.scope", "vim", "vim"),
        (f"{APPS}/gnome-terminal-server.service", "vim", "vim"),
        (f"{APPS}/app-org.chromium.Chromium-*.scope", "slack", "slack"),
        ("/user.slice/user-1000.slice/user@1000.service/init.scope", "systemd", "systemd"),
        ("/session/Firefox.app", "plugin-container", "Firefox: plugin-container"),
        ("/session/Google Chrome.app", "Google Chrome Helper", "Google Chrome Helper"),
        ("/system.slice/ssh.service", "sshd", "sshd"),
        ("/system.slice/postfix@-.service", "master", "master (postfix)"),
        ("/system.slice/elasticsearch.service", "java", "java (elasticsearch)"),
        ("/system.slice/docker-*.scope", "node", "node"),
        ("/docker/*/container:shop-postgres-1", "postgres", "shop-postgres-1"),
        ("/docker/*/container:ci/job:make", "cc1", "ci: cc1 (make)"),
        ("/docker/*/container:web/script:server.js", "node", "web: server.js"),
        ("/qemu.slice/100.scope", "kvm", "VM 100: kvm"),
        ("/kernel", "kworker", "kworker"),
    ],
)
def test_a_label_follows_from_the_pair(cgroup, name, expected):
    assert label(Plot(cgroup, name)) == expected


PARTS = st.sampled_from(["/", "app-", ".scope", ".service", "\\x1b", "/script:", "\udcff", "\n"])


@given(st.lists(PARTS | st.text(max_size=4)).map("".join), st.text(), st.text(min_size=1))
def test_whatever_a_plot_or_rule_holds_its_label_is_printable(cgroup, name, given_label):
    for naming in (Naming(), Naming([Rule("*", given_label)])):
        shown = naming.label(Plot(cgroup, name))
        assert shown.isprintable()
        assert shown.strip()


@pytest.mark.parametrize(
    "plot",
    [
        Plot("/session", "keepassxc"),
        Plot("/session", "KeePassXC"),
        Plot("/session", "keepassxc-proxy"),
        Plot("/session", ".keepassxc-wrap"),
        Plot("/session/script:keepassxc.py", "python3"),
        Plot("/session/job:keepassxc", "gzip"),
        Plot(f"{APPS}/app-flatpak-org.keepassxc.KeePassXC-*.scope", "bwrap"),
        Plot(f"{APPS}/app-my\\x2dkeepassxc@*.service/script:a.sh", "sh"),
    ],
)
def test_hiding_a_name_hides_every_plot_that_would_spell_it_whatever_its_label(plot):
    naming = Naming([Rule("*", "everything"), Rule("keepassxc", HIDDEN)])
    assert (naming.label(plot), naming.shown(plot)) == (HIDDEN, Plot("", HIDDEN))


def test_a_hidden_name_is_hidden_also_where_linux_has_cut_it():
    naming = Naming([Rule("job-applications.sh", HIDDEN)])
    assert naming.label(Plot("/session", "job-application")) == HIDDEN
    assert naming.label(Plot("/session", "job")) == "job"


@pytest.mark.parametrize("word", ["app", "user", "service", "script", "vi"])
def test_hiding_a_word_spares_plots_that_only_have_it_in_their_framework(word):
    plot = Plot(f"{APPS}/app-gvim@*.service/script:a.py", "python3")
    assert Naming([Rule(word, HIDDEN)]).shown(plot) == plot


def test_the_first_label_whose_glob_matches_the_label_name_or_cgroup_is_given():
    naming = Naming([Rule("ACME-*", "client"), Rule("*/db.service", "data"), Rule("a*", "late")])
    plots = [("/s", "acme-api"), ("/s/script:acme-etl.py", "python3"), ("/db.service", "a")]
    assert [naming.label(Plot(*plot)) for plot in plots] == ["client", "client", "data"]
    assert naming.shown(Plot("/s", "acme-api")) == Plot("", "client")
    assert naming.shown(Plot("/s", "my-acme-api")) == Plot("/s", "my-acme-api")


GLOBS = st.text("ab*?[]!", min_size=1, max_size=5)


@given(st.lists(GLOBS, min_size=1, max_size=4), st.text("ab[", min_size=1, max_size=4))
def test_rules_choose_as_fnmatch_would_one_by_one(globs, name):
    naming = Naming(Rule(glob, f"rule {number}") for number, glob in enumerate(globs))
    chosen = (number for number, glob in enumerate(globs) if fnmatch(name, glob) or name == glob)
    assert naming.label(Plot("", name)) == next((f"rule {number}" for number in chosen), name)
