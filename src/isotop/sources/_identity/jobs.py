"""Which build or scheduled job a process serves, from its ancestors."""

from functools import lru_cache
from typing import NamedTuple

from isotop._names.tags import INTERPRETER

CRON = "cron"
_SCHEDULERS = {"cron", "crond", "CRON", "anacron", "fcron"}
#: What stands between a scheduler and the job that it was asked to run.
_WRAPPERS = {
    "run-parts", "flock", "timeout", "nice", "ionice", "chronic", "env", "time", "sudo", "su",
    "runuser", "systemd-cat", "nohup",
}  # fmt: skip
_BUILDERS = {
    "make", "gmake", "ninja", "samu", "cmake", "meson", "scons", "cargo", "go", "bazel", "buck2",
    "cabal", "dune", "zig", "makepkg", "rpmbuild", "dpkg-buildpackage", "emerge", "bitbake",
}  # fmt: skip


class Job(NamedTuple):
    serves: str = ""
    #: The job that its children serve.
    passes_on: str = ""


@lru_cache(maxsize=1024)
def job_of(program: str, inherited: str) -> Job:
    """`program` is a process's script, or else its name. The outermost job wins."""
    if program in _SCHEDULERS:
        return Job("", CRON)
    if inherited == CRON:
        return Job(CRON, CRON if program in _WRAPPERS or _is_shell(program) else program)
    if inherited:
        return Job("" if program == inherited else inherited, inherited)
    return Job("", program if program in _BUILDERS else "")


@lru_cache(maxsize=1024)
def runs_others(program: str) -> bool:
    """Whether its work is to start other programs and wait for them."""
    return program in _SCHEDULERS | _WRAPPERS | _BUILDERS or _is_shell(program)


def _is_shell(program: str) -> bool:
    found = INTERPRETER.fullmatch(program)
    return bool(found and found["shell"])
