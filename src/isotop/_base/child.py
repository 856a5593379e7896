"""Runs a command so that it cannot tell that isotop is its parent.

It keeps isotop's terminal, process group, files and environment. Until it ends, isotop blocks
the signals that would stop or end isotop itself, and one thread waits for them instead.
"""

import contextlib
import errno
import math
import os
import resource
import signal
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from isotop._base.errors import Failure, cause_of

#: A terminal sends these to the whole process group, so the command has had them already.
_FROM_A_TERMINAL = {signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}
_FROM_A_PROGRAM = {signal.SIGTERM, signal.SIGHUP, signal.SIGALRM, signal.SIGUSR1, signal.SIGUSR2}
_PASSED_ON = _FROM_A_TERMINAL | _FROM_A_PROGRAM
_AWAITED = _PASSED_ON | {signal.SIGCHLD}
#: Python ignores these, and a command would inherit that.
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
_PR_SET_CHILD_SUBREAPER = 36
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


class NotRun(Failure):
    """With the exit status that a shell would give."""

    def __init__(self, name: str, error: OSError) -> None:
        is_missing = error.errno in (errno.ENOENT, errno.ENOTDIR)
        super().__init__(f"{name}: {'command not found' if is_missing else cause_of(error)}")
        self.exit_status = 127 if is_missing else 126


class Child:
    """Making one starts the command, from the main thread. It reaps every child of this process,
    which must have no other thread yet.
    """

    def __init__(self, command: Sequence[str]) -> None:
        self.command = list(command)
        #: Set once the command has ended, and `status` and `wall_seconds` are known.
        self.ended = threading.Event()
        self.status, self.wall_seconds = 0, 0.0
        #: Of all that have been reaped here, with their descendants: the kernel's own figures.
        self.reaped_ns = self.largest_bytes = 0
        #: Children that are not the command's, such as a shell's `>(tee log)`. They do not count.
        self.own: set[int] = set()
        with contextlib.suppress(OSError):
            self.own.update(
                map(int, Path(f"/proc/self/task/{os.getpid()}/children").read_text().split())
            )
        _adopt_orphans(True)
        # Without a handler, SIGCHLD may be thrown away even though it is blocked.
        self._handler = signal.signal(signal.SIGCHLD, lambda *_: None)
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
        #: The command begins as a copy of this process, so a peak of this size is not its own.
        self._forked_bytes = _resident_bytes()
        self.began, self._began = time.time(), time.monotonic()
        try:
            self.pid = _spawn(command, self._mask)
        except OSError as error:
            self._restore()
            raise NotRun(command[0], error) from None
        self._waiter = threading.Thread(target=self._wait, name="command", daemon=True)
        self._waiter.start()

    def end(self) -> float:
        """The Unix time at which it ended, or infinity."""
        return self.began + self.wall_seconds if self.ended.is_set() else math.inf

    def close(self) -> None:
        """Waits for the command to end."""
        self._waiter.join()
        self._restore()

    def _restore(self) -> None:
        for number in signal.sigpending() & _PASSED_ON:  # they were meant for the command
            signal.sigwait([number])
        signal.signal(signal.SIGCHLD, self._handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)
        _adopt_orphans(False)

    def _wait(self) -> None:
        while not self.ended.is_set():
            number, from_terminal = _next_signal()
            if number == signal.SIGCHLD:
                self._reap()
            elif not from_terminal:
                self._send(number)

    def _reap(self) -> None:
        has_ended = False
        with contextlib.suppress(ChildProcessError):
            while (found := os.wait4(-1, os.WNOHANG | os.WUNTRACED))[0]:
                pid, status, used = found
                if os.WIFSTOPPED(status):
                    if pid == self.pid:
                        self._stop_too(os.WSTOPSIG(status))
                    continue
                if pid not in self.own:
                    self.reaped_ns += round((used.ru_utime + used.ru_stime) * 1e9)
                    if (peak := used.ru_maxrss * _MAXRSS_BYTES) > self._forked_bytes:
                        self.largest_bytes = max(self.largest_bytes, peak)
                if pid == self.pid:
                    code = os.waitstatus_to_exitcode(status)
                    self.status, has_ended = code if code >= 0 else 128 - code, True
                    self.wall_seconds = time.monotonic() - self._began
        if has_ended:
            self.ended.set()

    def _stop_too(self, number: int) -> None:
        """So that the shell sees its job stop, once the command has put the terminal in order."""
        if number == signal.SIGSTOP and not _in_foreground():
            return  # a debugger or a limiter has stopped it, and will wake only the command
        signal.pthread_kill(threading.get_ident(), number)
        signal.pthread_sigmask(
            signal.SIG_SETMASK, signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
        )
        self._send(signal.SIGCONT)

    def _send(self, number: int) -> None:
        with contextlib.suppress(OSError):  # it may have become another user's
            os.kill(self.pid, number)


def _spawn(command: Sequence[str], mask: set[int | signal.Signals]) -> int:
    """Not by posix_spawn, which in glibc leaves two of its own signals ignored."""
    if not command[0]:
        raise FileNotFoundError(errno.ENOENT, "")
    environment, (failure, telling) = _environment(), os.pipe()
    if not (pid := os.fork()):
        try:
            for number in _IGNORED_BY_PYTHON:
                signal.signal(number, signal.SIG_DFL)
            if callable(signal.getsignal(signal.SIGINT)):
                signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            os.execvpe(command[0], [*command], environment)
        except OSError as error:
            if error.errno == errno.ENOEXEC:  # a script with no #! line
                os.execve("/bin/sh", ["sh", "-c", 'exec "$0" "$@"', *command], environment)
            os.write(telling, bytes([error.errno or errno.EIO]))
        finally:
            os._exit(127)
    os.close(telling)
    with os.fdopen(failure, "rb") as stream:
        if failed := stream.read():  # a successful exec closes the pipe
            os.waitpid(pid, 0)
            raise OSError(failed[0], os.strerror(failed[0]))
    return pid


def _resident_bytes() -> int:
    """On Linux, getrusage would include the peak of whatever started isotop."""
    with contextlib.suppress(OSError):
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _MAXRSS_BYTES


def _environment() -> dict[bytes, bytes]:
    """Python sets LC_CTYPE for itself where the locale is C."""
    environment = dict(os.environb)
    with contextlib.suppress(OSError):
        given = b"\0" + Path("/proc/self/environ").read_bytes()
        if environment.get(b"LC_CTYPE") == b"C.UTF-8":
            del environment[b"LC_CTYPE"]
            if found := given.partition(b"\0LC_CTYPE=")[2]:
                environment[b"LC_CTYPE"] = found.partition(b"\0")[0]
    return environment


def _next_signal() -> tuple[int, bool]:
    """Its number, and whether a terminal sent it. macOS does not tell who did."""
    if sys.platform == "darwin":
        number = signal.sigwait(_AWAITED)
        return number, number in _FROM_A_TERMINAL and _in_foreground()
    info = signal.sigwaitinfo(_AWAITED)
    return info.si_signo, info.si_signo in _FROM_A_TERMINAL and info.si_code > 0


def _in_foreground() -> bool:
    with contextlib.suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def _adopt_orphans(wanted: bool) -> None:
    """On Linux, a descendant whose parent ends then becomes this process's child, not init's."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (wanted, 0, 0, 0)))
