"""The recorder as a systemd user unit or a launchd agent. Neither needs root."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import shutil
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

import isotop
from isotop._base import directories, files
from isotop._base.errors import Failure, cause_of
from isotop._base.flags import flag, spelled

if TYPE_CHECKING:
    from isotop._commands.options import Options
    from isotop._record.lock import Lock


NOT_WITH_A_SERVICE = "of_view of_history canyon_reset at"
_TIMEOUT_SECONDS = 120
_BOOTSTRAP_RETRIES = 10
_START_SECONDS = 15.0


class Flags:
    HEADING = "recording"
    install_service: bool = flag(
        "record in the background from every login",
        excludes=f"{NOT_WITH_A_SERVICE} uninstall_service duration",
        canyon="listed",
    )
    uninstall_service: bool = flag(
        "stop that, and keep the canyon", excludes=NOT_WITH_A_SERVICE, ignores_settings=True
    )


class _Systemd:
    tool = "systemctl"
    _UNIT = "isotop.service"

    def __init__(self) -> None:
        config = directories.xdg_home("config") or Path.home() / ".config"
        self.file = config / "systemd/user" / self._UNIT
        self.diagnosis = f"see `journalctl --user -u {self._UNIT}`"
        self.advice = (
            "It starts at login and stops at logout. To keep it running after logout and from"
            " boot:\n  loginctl enable-linger\n"
            f"To see how it is doing:\n  systemctl --user status {self._UNIT}"
        )

    def definition(self, command: list[str], environment: dict[str, str]) -> bytes:
        if re.search(r"""["'\\*?[\x00-\x1f\x7f]""", command[0]):  # systemd refuses such a program
            command = ["/bin/sh", "-c", 'exec "$0" "$@"', *command]
        program, *rest = command
        # systemd expands $ in arguments, but not in the program's own path.
        words = [program, *(word.replace("$", "$$") for word in rest)]
        lines = [
            "[Unit]",
            "Description=isotop recorder",
            "",
            "[Service]",
            f"ExecStart={' '.join(map(_unit_word, words))}",
            *(f"Environment={_unit_word(f'{key}={value}')}" for key, value in environment.items()),
            "Restart=on-failure",
            "RestartSec=30",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return os.fsencode("\n".join(lines) + "\n")

    def start(self) -> None:
        _call(self.tool, "--user", "daemon-reload")
        _call(self.tool, "--user", "enable", self._UNIT)
        _call(self.tool, "--user", "restart", self._UNIT)

    def stop(self) -> None:
        _call(self.tool, "--user", "disable", "--now", self._UNIT)

    def forget(self) -> None:
        _call(self.tool, "--user", "daemon-reload", may_fail=True)


class _Launchd:
    tool = "launchctl"
    _LABEL = "isotop.recorder"

    def __init__(self) -> None:
        self.file = Path.home() / "Library/LaunchAgents" / f"{self._LABEL}.plist"
        self._log = Path.home() / "Library/Logs/isotop.log"
        self._domain = f"gui/{os.getuid()}"
        self.diagnosis = (
            f"see {self._log}. launchd may not read Documents, Desktop or Downloads, so if isotop"
            " is in one of them, install it with `pipx install .`"
        )
        self.advice = (
            "It starts at login. macOS stops agents at logout, so to keep it running, lock the"
            f" screen or switch user instead.\nIts messages go to {self._log}"
        )

    def definition(self, command: list[str], environment: dict[str, str]) -> bytes:
        import plistlib

        return plistlib.dumps(
            {
                "Label": self._LABEL,
                "ProgramArguments": command,
                "EnvironmentVariables": environment,
                "RunAtLoad": True,
                "KeepAlive": {"SuccessfulExit": False},
                "ThrottleInterval": 30,
                "StandardErrorPath": str(self._log),
            }
        )

    def start(self) -> None:
        self.stop()
        # bootout may return while the old recorder is still saving, and until then this fails.
        bootstrap = (self.tool, "bootstrap", self._domain, str(self.file))
        for _ in range(_BOOTSTRAP_RETRIES):
            with contextlib.suppress(Failure):
                _call(*bootstrap)
                return
            time.sleep(0.5)
        _call(*bootstrap)

    def stop(self) -> None:
        # This fails if the agent is not loaded, which is the aim anyway.
        _call(self.tool, "bootout", f"{self._domain}/{self._LABEL}", may_fail=True)

    def forget(self) -> None:
        """launchd keeps nothing of an agent that has been booted out."""


def run(options: Options) -> None:
    if options.install_service:
        install(options)
    else:
        uninstall()


def install(options: Options, platform: str = sys.platform) -> None:
    from isotop._record.location import this_machine
    from isotop._record.lock import Lock

    manager = _manager(platform)
    command = _recorder_command(options)
    by_hand = f"start `{shlex.join(command)}` from your init system or crontab instead"
    if not shutil.which(manager.tool):
        raise Failure(f"there is no {manager.tool} here; {by_hand}")
    if options.procfs:
        from isotop import sources

        sources.live(options.procfs).close()
    was_installed = manager.file.exists()
    try:
        manager.file.parent.mkdir(parents=True, exist_ok=True)
        with files.replacing(manager.file) as partial:
            partial.write_bytes(manager.definition(command, _environment()))
    except OSError as error:
        raise Failure(f"cannot write {manager.file}: {cause_of(error)}; {by_hand}") from error
    lock = Lock(this_machine().lock)
    earlier = lock.held_since()
    try:
        manager.start()
    except Failure as failure:
        if not was_installed:
            with contextlib.suppress(Failure):
                manager.stop()
            manager.file.unlink()
        raise Failure(f"{failure}; try from a login session, or {by_hand}") from failure
    if _began_recording(lock, earlier):
        print(f"Wrote {manager.file} and started it.")
        print(f"It is recording to {this_machine().chronicle}")
    elif lock.held_since() is not None:
        print(f"Wrote {manager.file}, but {lock.holder()} is recording.")
        print("The service should take over when that ends; check then with `isotop --status`.")
    else:
        raise Failure(f"wrote {manager.file}, but recording did not begin; {manager.diagnosis}")
    print(manager.advice)
    print("To remove it:\n  isotop --uninstall-service")


def uninstall(platform: str = sys.platform) -> None:
    from isotop._record.location import data_directory

    manager = _manager(platform)
    if not manager.file.exists():
        print(f"No service is installed: there is no {manager.file}")
        return
    try:
        manager.stop()
    except Failure as failure:
        raise Failure(f"{failure}; try from a login session, or remove {manager.file}") from failure
    manager.file.unlink()
    manager.forget()
    print(f"Stopped the recorder and removed {manager.file}")
    print(f"The canyon and its history are still in {data_directory()}")


def definition_file(platform: str = sys.platform) -> Path | None:
    """The path of the unit or plist, if the service is installed."""
    file = (_Launchd() if platform == "darwin" else _Systemd()).file
    return file if file.exists() else None


def _manager(platform: str) -> _Systemd | _Launchd:
    from isotop._record.location import under_sudo

    if under_sudo():
        raise Failure("the service belongs to your own user and needs no root; run it without sudo")
    return _Launchd() if platform == "darwin" else _Systemd()


def _environment() -> dict[str, str]:
    """The variables that give the service the same code, data and settings as this shell."""
    homes = {f"XDG_{kind}_HOME": directories.xdg_home(kind) for kind in ("DATA", "CONFIG")}
    environment = {name: str(home) for name, home in homes.items() if home}
    source = Path(isotop.__file__).absolute().parent.parent
    if str(source) in os.environ.get("PYTHONPATH", "").split(os.pathsep):  # as under `make run`
        environment["PYTHONPATH"] = str(source)
    return environment


def _began_recording(lock: Lock, earlier: float | None) -> bool:
    """A service manager reports success once the process exists, even if it dies at once."""
    deadline = time.monotonic() + _START_SECONDS
    while (since := lock.held_since()) is None and time.monotonic() < deadline:
        time.sleep(0.1)
    return since not in (None, earlier)


def _recorder_command(options: Options) -> list[str]:
    # -P: a directory called isotop in the service's home must not stand in for the package.
    from isotop._commands import arguments
    from isotop._commands.options import FLAGS

    command = [sys.executable, "-P", "-m", "isotop", "--record", "--wait"]
    config = ["--config", str(options.config.absolute())] if options.config else []
    command += config
    # What the settings give is left to them, so that a later edit reaches the service.
    defaults = arguments.parse(config)
    for name, declared in FLAGS.items():
        value = getattr(options, name)
        if declared.passed_to_service and value != getattr(defaults, name):
            command.append(spelled(name))
            if value is not True:
                command.append(str(value.absolute() if isinstance(value, Path) else value))
    return command


def _unit_word(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("%", "%%")
    return escaped if shlex.quote(word) == word else f'"{escaped}"'


def _call(*command: str, may_fail: bool = False) -> None:
    import subprocess

    try:
        subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
            check=not may_fail,
        )
    except subprocess.CalledProcessError as error:
        said = error.stderr.strip().partition("\n")[0] or f"exit status {error.returncode}"
        raise Failure(f"`{shlex.join(command)}` failed: {said}") from error
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failure(f"`{shlex.join(command)}` failed: {cause_of(error)}") from error
