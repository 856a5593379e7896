"""What tells plots with one cgroup and name apart, as last parts of the cgroup path."""

import re
from typing import NamedTuple

#: Linux cuts a process's name to this many bytes.
NAME_BYTES = 15
OWN_NAME = "isotop"
#: Programs whose own name says little, by the language whose options they take.
INTERPRETER = re.compile(
    r"(?P<python>(?:[Pp]ython|pypy|platform-python)[\d.]*[tdw]?)"
    r"|(?P<node>node(?:js)?[\d-]*|(?:node-)?MainThread)"
    r"|(?P<bun>bun)|(?P<deno>deno)|(?P<java>java)"
    r"|(?P<ruby>ruby[\d.]*)|(?P<perl>perl[\d.]*)|(?P<php>php[\d.]*)"
    r"|(?P<shell>(?:ba|da|a|z|k|mk|c|tc)?sh|ksh93)|(?P<fish>fish)"
)


class Tagged(NamedTuple):
    """No tag may hold a slash."""

    path: str
    container: str = ""
    job: str = ""
    script: str = ""

    @property
    def cgroup(self) -> str:
        tags = zip(self._fields[1:], self[1:], strict=True)
        return self.path + "".join([f"/{tag}:{value}" for tag, value in tags if value])


def split(cgroup: str) -> Tagged:
    values = []
    for tag in reversed(Tagged._fields[1:]):
        rest, _, last = cgroup.rpartition("/")
        found, _, value = last.partition(":")
        is_tagged = found == tag and value
        values.append(value if is_tagged else "")
        cgroup = rest if is_tagged else cgroup
    return Tagged(cgroup, *reversed(values))
