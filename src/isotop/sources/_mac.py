"""What psutil does not tell, or tells wrongly, on macOS."""

import ctypes

#: Apple silicon counts time in units of 125/3 ns, and Rosetta reports them as nanoseconds.
_ROSETTA_SCALE = 125 / 3


def cpu_scale(reported_seconds: float, true_seconds: float) -> float:
    """What corrects psutil's CPU times, given its figure and the kernel's for one process."""
    return _ROSETTA_SCALE if 0 < reported_seconds * _ROSETTA_SCALE / 2 < true_seconds else 1.0


def boot_id() -> str:
    value = ctypes.create_string_buffer(64)
    size = ctypes.c_size_t(len(value))
    failed = ctypes.CDLL(None).sysctlbyname(
        b"kern.bootsessionuuid", value, ctypes.byref(size), None, ctypes.c_size_t(0)
    )
    return "" if failed else value.value.decode("ascii", "replace")
