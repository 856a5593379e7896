"""A real parallel C build, and a Python job that grows, with the kernel's own account of each."""

from collections import Counter

GROWER = """
import resource, time
held = []
for _ in range(20):
    held.append(b"x" * (15 << 20))
    until = time.process_time() + 0.05
    while time.process_time() < until:
        pass
used = resource.getrusage(resource.RUSAGE_SELF)
print(used.ru_utime + used.ru_stime, used.ru_maxrss, file=open("grower.txt", "w"))
"""


def write_project(folder, files, functions=60):
    """`make -j4` builds it. gcc writes what each of its programs used to times.txt."""
    for number in range(files):
        (folder / f"part{number}.c").write_text(
            "#include <math.h>\n#include <stdio.h>\n"
            + "".join(
                f"double f{n}(double *a, int k) {{ double s = 0; for (int i = 0; i < k; i++) "
                f's += a[i] * {n} + sin(a[i % {n + 2}]); printf("%f", s); return s; }}\n'
                for n in range(functions * (1 + number % 3) // 2)
            )
        )
    objects = " ".join(f"part{number}.o" for number in range(files))
    (folder / "Makefile").write_text(f"CFLAGS = -O2 -time=times.txt\nCC = gcc\nall: {objects}\n")
    (folder / "grower.py").write_text(GROWER)


def gccs_account(folder):
    seconds = Counter()
    for line in (folder / "times.txt").read_text().splitlines():
        user, system, program = line.split()[:3]
        seconds[program.rpartition("/")[2]] += float(user) + float(system)
    return seconds
