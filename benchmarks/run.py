"""Measure every target beside its peer, for docs/performance.md.

Name topics to run only those. `recorder` takes ten minutes and `soak` twenty, so they run only
when named.
"""

import compileall
import importlib
import sys

import isotop

TOPICS = (
    "kernels",
    "sampling",
    "drawing",
    "startup",
    "vista",
    "idle",
    "river",
    "land",
    "layers",
    "history",
    "catching_up",
    "digest",
    "opening",
    "opening.month",
    "panels",
    "command",
    "page",
)
LONG_TOPICS = ("recorder", "soak")


def main(topics: list[str]) -> int:
    if unknown := set(topics) - {*TOPICS, *LONG_TOPICS}:
        sys.exit(f"no topic {min(unknown)}; choose from {', '.join(TOPICS + LONG_TOPICS)}")
    compileall.compile_dir(isotop.__path__[0], quiet=1)  # as an install does
    print("| Topic | Work | Measured | Peer or baseline | Target | Met |\n" + "|---" * 6 + "|")
    missed = 0
    for topic in topics or TOPICS:
        module, _, part = topic.partition(".")
        for *cells, met in getattr(importlib.import_module(module), part or "rows")():
            print("|", " | ".join([topic, *cells, "yes" if met else "**no**"]), "|", flush=True)
            missed += not met
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
