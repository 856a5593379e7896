"""The output of `pidstat -o JSON`, as the lines of its text.

It is picked through and not parsed whole: a log is large, and has no end while pidstat runs.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from isotop._logs.sample import Remarks
from isotop._logs.text import LogText

SIGN = re.compile(r'\A\s*\{\s*"sysstat"\s*:(?s:.*?)"(?:PID|TGID|task-cpu-load|task-memory)"')
_LONGEST_ENTRY = 1 << 16
_STRING = r'"(?:[^"\\\n]|\\.)*+"'
#: A fact about the machine or a sample, a task or the start of a malformed one, or a run's end.
_ENTRY = re.compile(
    rf'"(nodename|number-of-cpus|date|timestamp|statistics)"\s*:\s*({_STRING}|\d+(?=\D)|\[)'
    rf'|\{{\s*+(?="(?:UID|USER|PID|TGID)")((?:[^{{}}"]|{_STRING})*+\}})?'
    r"|(\]\s*+\}\s*+\]\s*+\}\s*+\})"
)
_COLUMNS = {
    **{name: name for name in ("UID", "USER", "PID", "TGID", "TID", "RSS")},
    **{name: f"%{name}" for name in ("usr", "system", "guest", "wait", "MEM")},
    **{name: name for name in ("kB_rd/s", "kB_wr/s", "kB_ccwr/s")},
}


class JsonText(LogText):
    def pieces(self, remarks: Remarks) -> Iterator[str]:
        facts: dict[str, Any] = {}
        lines, began, names = list[str](), "# Time", list[str]()
        for key, value in self._entries(remarks):
            if key == "statistics":
                host, day, cores = map(facts.pop, ("nodename", "date", "number-of-cpus"), "---")
                lines.append(f"Linux - ({host}) {day} ({cores} CPU)")
                began, facts, names = "# Time", {}, []
            elif key == "timestamp":
                yield "".join(f"{line}\n" for line in lines)
                began, facts[key], names = facts.get(key, "# Time"), value, []
                lines = [f"{began} PID Command"]  # which an idle sample has too
            elif key:
                facts[key] = value
            elif len(own := [name for name in value if name in _COLUMNS]) > 1:
                if own != names:
                    names = own
                    lines.append(f"{began} {' '.join(map(_COLUMNS.__getitem__, own))} Command")
                words = (facts.get("timestamp"), *map(value.get, own), value.get("cmd") or "?")
                lines.append(" ".join(map(str, words)).replace("\n", " "))
        yield "".join(f"{line}\n" for line in lines)

    def _entries(self, remarks: Remarks) -> Iterator[tuple[str, Any]]:
        """Keys and values. A task has no key."""
        rest, unended = "", 0
        while rest := rest + (more := self.source.read(4 * _LONGEST_ENTRY)):
            done = len(rest) - _LONGEST_ENTRY if more else len(rest)
            for found in _ENTRY.finditer(rest):
                if found.start() >= done:
                    break
                done = max(done, found.end())
                unended += (found[1] == "statistics") - bool(found[4])
                if found[4]:
                    continue
                try:
                    entry = found[2].replace("[", "0") if found[1] else found[0]
                    yield found[1] or "", json.loads(entry, strict=False)
                except (ValueError, RecursionError):
                    remarks.leave_out(f"{self.name} has malformed entries, which are left out")
            rest = rest[max(done, 0) :]
        if unended > 0:
            remarks.leave_out(f"{self.name} has a run that is cut short, and is read that far")
