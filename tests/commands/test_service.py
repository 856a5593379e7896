import os
import plistlib
import shlex
import shutil
import subprocess
import sys

import pytest

from isotop._base.errors import Failure
from isotop._commands import service
from isotop._commands.arguments import parse
from isotop._record.location import this_machine
from isotop._record.lock import Lock

ANALYZE = shutil.which("systemd-analyze")
BEGAN_RECORDING = service._began_recording


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A home of its own, and a PATH that holds only stand-ins for the service managers."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME")
    monkeypatch.setattr(service, "_began_recording", lambda *_: True)  # these start nothing
    for tool in ("systemctl", "launchctl"):
        stand_in(tmp_path / tool, f'echo "$@" >> {shlex.quote(str(tmp_path / "calls"))}')
    return tmp_path


def stand_in(file, script):
    file.write_text(f"#!/bin/sh\n{script}\n")
    file.chmod(0o755)


def calls(home):
    lines = (home / "calls").read_text().splitlines()
    (home / "calls").unlink()
    return lines


def test_a_systemd_unit_is_written_started_and_removed(home, capsys, data_dir):
    service.install(parse(["--install-service", "--sample-ms", "500"]), "linux")
    unit = home / ".config/systemd/user/isotop.service"
    settings = dict(line.split("=", 1) for line in unit.read_text().splitlines() if "=" in line)
    command = shlex.split(settings["ExecStart"])
    assert command[:4] == [sys.executable, "-P", "-m", "isotop"]
    recorder = parse(command[4:])
    assert (recorder.record, recorder.wait, recorder.sample_ms) == (True, True, 500)
    assert f"Environment=XDG_DATA_HOME={data_dir.parent}\n" in unit.read_text()
    assert calls(home) == [
        "--user daemon-reload",
        f"--user enable {unit}",
        "--user restart isotop.service",
    ]
    said = capsys.readouterr().out
    assert str(unit) in said
    assert "loginctl enable-linger" in said

    service.uninstall("linux")
    assert calls(home) == ["--user disable --now isotop.service", "--user daemon-reload"]
    assert not unit.exists()
    service.uninstall("linux")
    assert "No service is installed" in capsys.readouterr().out


def test_the_service_reads_the_same_settings_and_copies_none_of_them(home, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "etc"))
    monkeypatch.chdir(home)
    (home / "mine.toml").write_text("sample-ms = 5000")
    service.install(parse(["--install-service", "--config", "mine.toml"]), "linux")
    unit = (home / ".config/systemd/user/isotop.service").read_text()
    assert f"--record --wait --config {home}/mine.toml\n" in unit
    assert f"Environment=XDG_CONFIG_HOME={home}/etc\n" in unit


def test_awkward_paths_are_quoted_as_systemd_wants(home, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", '/my "data"/100%')
    monkeypatch.setattr(sys, "executable", "/my env/python")
    service.install(parse(["--install-service"]), "linux")
    unit = (home / ".config/systemd/user/isotop.service").read_text()
    assert 'ExecStart="/my env/python" -P' in unit
    assert 'Environment="XDG_DATA_HOME=/my \\"data\\"/100%%"\n' in unit


@pytest.mark.skipif(not ANALYZE, reason="needs systemd")
@pytest.mark.parametrize("folder", ["O'Brien", 'a "b" \\ $HOME 100% =', "plain $x"])
def test_systemd_accepts_any_path_to_python(home, monkeypatch, folder):
    python = home / folder / "python"
    python.parent.mkdir()
    python.symlink_to(sys.executable)
    monkeypatch.setattr(sys, "executable", str(python))
    service.install(parse(["--install-service"]), "linux")
    unit = shutil.copy(home / ".config/systemd/user/isotop.service", home / "checked.service")
    result = subprocess.run([ANALYZE, "verify", unit], capture_output=True, text=True)
    assert (result.returncode, "checked.service" in result.stderr) == (0, False), result.stderr


def test_it_says_that_recording_began_only_when_it_did(home, monkeypatch, spawn, capsys):
    def systemctl(*words, **_):
        if "restart" in words:
            unit = (home / ".config/systemd/user/isotop.service").read_text()
            line = unit.partition("ExecStart=")[2].partition("\n")[0]
            spawn(shlex.split(line.replace("$$", "$")))

    monkeypatch.setattr(service, "_began_recording", BEGAN_RECORDING)
    with monkeypatch.context() as patch:
        patch.setattr(service, "_START_SECONDS", 0.2)
        with pytest.raises(Failure, match=r"recording did not begin.*isotop\.log.*Documents"):
            service.install(parse(["--install-service"]), "darwin")
        viewer = Lock(this_machine().lock)
        viewer.acquire("an isotop viewer")
        service.install(parse(["--install-service"]), "linux")
        viewer.release()
        said = capsys.readouterr().out
        assert "an isotop viewer" in said and "started it" not in said

    stand_in(home / "o'python", f'exec {shlex.quote(sys.executable)} "$@"')
    monkeypatch.setattr(sys, "executable", str(home / "o'python"))
    monkeypatch.setattr(service, "_call", systemctl)
    service.install(parse(["--install-service"]), "linux")
    assert "started it" in capsys.readouterr().out
    assert "isotop --record" in viewer.holder() and viewer.held_since()


def test_relative_xdg_directories_are_ignored(home, monkeypatch):
    monkeypatch.chdir(home)
    monkeypatch.setenv("XDG_DATA_HOME", "~/d")
    monkeypatch.setenv("XDG_CONFIG_HOME", "etc")
    service.install(parse(["--install-service"]), "linux")
    assert "XDG_" not in (home / ".config/systemd/user/isotop.service").read_text()
    assert this_machine().land.is_relative_to(home) and "~" not in str(this_machine().land)


def test_a_launchd_agent_is_written_started_and_removed(home, capsys):
    service.install(parse(["--install-service"]), "darwin")
    agent = home / "Library/LaunchAgents/isotop.recorder.plist"
    settings = plistlib.loads(agent.read_bytes())
    assert parse(settings["ProgramArguments"][4:]).record
    assert settings["RunAtLoad"]
    bootout = f"bootout gui/{os.getuid()}/{settings['Label']}"
    assert calls(home) == [bootout, f"bootstrap gui/{os.getuid()} {agent}"]
    assert "logout" in capsys.readouterr().out
    service.uninstall("darwin")
    assert calls(home) == [bootout]
    assert not agent.exists()


def test_launchd_is_asked_again_while_the_old_recorder_is_still_ending(home, capsys):
    asked = shlex.quote(str(home / "asked"))
    stand_in(home / "launchctl", f"[ $1 = bootout -o -e {asked} ] || {{ : > {asked}; exit 5; }}")
    service.install(parse(["--install-service"]), "darwin")
    assert "started it" in capsys.readouterr().out


def test_a_unit_that_does_not_start_is_not_left_enabled(home):
    with (home / "systemctl").open("a") as script:
        print('[ "$2" != restart ]', file=script)
    with pytest.raises(Failure, match="restart"):
        service.install(parse(["--install-service"]), "linux")
    assert calls(home)[-1] == "--user disable --now isotop.service"


def test_a_manager_that_fails_is_quoted_and_nothing_is_left_behind(home):
    stand_in(home / "systemctl", "echo 'Failed to connect to bus' >&2; exit 1")
    with pytest.raises(Failure, match=r"Failed to connect to bus; .*--record"):
        service.install(parse(["--install-service"]), "linux")
    assert not list(home.rglob("*.service"))


def test_without_a_manager_it_gives_the_command_to_run(isotop, home):
    for tool in ("systemctl", "launchctl"):
        (home / tool).unlink()
    result = isotop("--install-service")
    assert result.returncode == 1
    assert "-m isotop --record" in result.stderr


def test_under_sudo_nothing_is_installed(isotop, home):
    result = isotop("--install-service", env={"SUDO_UID": "1000"})
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "without sudo" in result.stderr
    assert not (home / "calls").exists()


def test_a_unit_that_an_older_isotop_put_in_xdg_config_home_is_still_found(home, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "etc"))
    older = home / "etc/systemd/user/isotop.service"
    older.parent.mkdir(parents=True)
    older.touch()
    service.install(parse(["--install-service"]), "linux")
    assert [*home.rglob("*.service")] == [older]
    service.uninstall("linux")
    assert not older.exists()
