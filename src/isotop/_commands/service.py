"""The recorder as a service: a user's own, under systemd or launchd, or the whole machine's."""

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
from isotop._base.errors import Failure, UsageError, cause_of
from isotop._base.flags import Heading, flag, spelled
from isotop._commands import system_service

if TYPE_CHECKING:
    from isotop._commands.options import Options
    from isotop._record.lock import Lock


NOT_WITH_A_SERVICE = "of_view of_history canyon_reset at"
_TIMEOUT_SECONDS = 120
_BOOTSTRAP_RETRIES = 10
_START_SECONDS = 15.0


def _check_system(options: Options) -> None:
    from isotop._record.location import check_system_record

    if options.headless and options.duration is not None:
        raise UsageError("with --system nothing is sampled, so --duration does nothing; drop it")
    changes_it = options.install_service or options.uninstall_service
    if changes_it and sys.platform == "linux" and os.geteuid() != 0:
        raise Failure("only root may install or remove the machine-wide service; use sudo")
    check_system_record(must_exist=not (changes_it or options.status))


class Flags:
    HEADING = Heading.SEE
    install_service: bool = flag(
        "record in the background from every login",
        excludes=f"{NOT_WITH_A_SERVICE} uninstall_service duration",
        canyon="listed",
    )
    uninstall_service: bool = flag(
        "stop that, and keep the canyon", excludes=NOT_WITH_A_SERVICE, ignores_settings=True
    )
    system: bool = flag(
        "install, remove or read the machine-wide recorder, which sees every user and container",
        excludes="demo open record procfs canyon_reset canyon_backfill canyon_rate",
        check=_check_system,
        heading=Heading.SERVER,
    )


class _Systemd:
    tool = "systemctl"
    _UNIT = "isotop.service"
    _SCOPE, _TARGET = "--user", "default.target"
    _SETTINGS: tuple[str, ...] = ()

    def __init__(self) -> None:
        # The manager may not share this shell's XDG_CONFIG_HOME, so that only finds an older unit.
        self.file = Path.home() / ".config/systemd/user" / self._UNIT
        if config := directories.xdg_home("config"):
            older = config / "systemd/user" / self._UNIT
            self.file = older if older.exists() and not older.is_symlink() else self.file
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
            "Restart=always",  # earlyoom's SIGTERM ends it cleanly
            "RestartSec=1",
            # A user's manager may not go so low, and then passes on its own, the lowest it can.
            "OOMScoreAdjust=-900",
            "OOMPolicy=continue",  # if the carving child is killed
            "ManagedOOMPreference=omit",
            *self._SETTINGS,
            "",
            "[Install]",
            f"WantedBy={self._TARGET}",
        ]
        return os.fsencode("\n".join(lines) + "\n")

    def start(self) -> None:
        _call(self.tool, self._SCOPE, "daemon-reload")
        # By its path, which is linked if the manager looks for its units elsewhere.
        _call(self.tool, self._SCOPE, "enable", str(self.file))
        _call(self.tool, self._SCOPE, "restart", self._UNIT)

    def stop(self) -> None:
        _call(self.tool, self._SCOPE, "disable", "--now", self._UNIT)

    def forget(self) -> None:
        _call(self.tool, self._SCOPE, "daemon-reload", may_fail=True)


class _MachineWide(_Systemd):
    _SCOPE, _TARGET = "--system", "multi-user.target"
    _SETTINGS = system_service.SETTINGS

    def __init__(self) -> None:
        self.file = system_service.UNIT_DIRECTORY / self._UNIT
        self.diagnosis = f"see `journalctl -u {self._UNIT}`"
        self.advice = (
            f"It starts at boot. Root and the group {directories.SYSTEM_READERS} may read it:\n"
            "  isotop --system --digest"
        )

    def start(self) -> None:
        account = f'u {system_service.ACCOUNT} - "isotop recorder"'
        _call("systemd-sysusers", "--inline", account)
        super().start()

    def forget(self) -> None:
        super().forget()
        shutil.rmtree(directories.system_directory("cache"), ignore_errors=True)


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
        uninstall(system=options.system)


def install(options: Options, platform: str = sys.platform) -> None:
    from isotop._record.location import this_machine
    from isotop._record.lock import Lock

    manager, record = _manager(platform, options.system), this_machine(options.system)
    command, environment = _recorder_command(options), _environment(options.system)
    by_hand = f"start `{shlex.join(command)}` from your init system or crontab instead"
    if not shutil.which(manager.tool):
        raise Failure(f"there is no {manager.tool} here; {by_hand}")
    if options.system:
        _check_code(options, environment)
    if options.procfs:
        from isotop import sources

        sources.live(options.procfs).close()
    was_installed = manager.file.exists()
    try:
        manager.file.parent.mkdir(parents=True, exist_ok=True)
        with files.replacing(manager.file) as partial:
            if options.system:  # whatever root's umask
                partial.chmod(0o644)
            partial.write_bytes(manager.definition(command, environment))
    except OSError as error:
        raise Failure(f"cannot write {manager.file}: {cause_of(error)}; {by_hand}") from error
    lock = Lock(record.lock)
    earlier = lock.held_since()
    try:
        manager.start()
    except Failure as failure:
        if not was_installed:
            with contextlib.suppress(Failure):
                manager.stop()
            manager.file.unlink()
        cure = manager.diagnosis if options.system else f"try from a login session, or {by_hand}"
        raise Failure(f"{failure}; {cure}") from failure
    typed = "sudo isotop --system" if options.system else "isotop"
    if _began_recording(lock, earlier):
        print(f"Wrote {manager.file} and started it.")
        print(f"It is recording to {record.chronicle}")
    elif lock.held_since() is not None:
        print(f"Wrote {manager.file}, but {lock.holder()} is recording.")
        print(f"The service should take over when that ends; check then with `{typed} --status`.")
    else:
        raise Failure(f"wrote {manager.file}, but recording did not begin; {manager.diagnosis}")
    print(manager.advice)
    print(f"To remove it:\n  {typed} --uninstall-service")


def uninstall(platform: str = sys.platform, system: bool = False) -> None:
    from isotop._record.location import data_directory

    manager = _manager(platform, system)
    if not manager.file.exists():
        print(f"No service is installed: there is no {manager.file}")
        return
    try:
        manager.stop()
    except Failure as failure:
        retry = "" if system else "try from a login session, or "
        raise Failure(f"{failure}; {retry}remove {manager.file}") from failure
    manager.file.unlink()
    manager.forget()
    print(f"Stopped the recorder and removed {manager.file}")
    print(f"The canyon and its history are still in {data_directory(system)}")


def definition_file(system: bool = False) -> Path | None:
    """The path of the unit or plist, if the service is installed."""
    file = (_MachineWide if system else _Launchd if sys.platform == "darwin" else _Systemd)().file
    return file if file.exists() else None


def _manager(platform: str, system: bool) -> _Systemd | _Launchd:
    from isotop._record.location import under_sudo

    if system:
        return _MachineWide()
    if under_sudo():
        raise Failure(
            "your own service needs no root; run it without sudo, or add --system for the machine's"
        )
    return _Launchd() if platform == "darwin" else _Systemd()


def _check_code(options: Options, environment: dict[str, str]) -> None:
    from isotop._commands import settings, trusted_code

    config = (options.config or settings.usual_file(system=True)).absolute()
    if why := trusted_code.changeable([*trusted_code.code_of(sys.executable, environment), config]):
        raise Failure(
            f"{why}, and the service can read everything; keep its code and settings where only"
            " root can change them, as in a venv made with `sudo python3 -m venv /opt/isotop`"
        )


def _environment(system: bool) -> dict[str, str]:
    """The variables that give the service the same code, data and settings as this shell."""
    homes = {f"XDG_{kind}_HOME": directories.xdg_home(kind) for kind in ("DATA", "CONFIG")}
    environment = {name: str(home) for name, home in homes.items() if home}
    if system:
        environment = dict(system_service.ENVIRONMENT)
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
    defaults = arguments.parse([*config, *["--system", "--install-service"] * options.system])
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
