"""Untrusted names and quantities as text for people."""

from collections.abc import Iterable


def printable(text: str) -> str:
    """Spell out control characters, invisible ones and invalid bytes, so a name is only text."""
    if text.isprintable():
        return text if text.strip() else "(unnamed)"
    return "".join(char if char.isprintable() else escaped(char) for char in text)


def escaped(char: str) -> str:
    code = ord(char)
    if 0xDC80 <= code <= 0xDCFF:  # a byte that was not UTF-8
        code -= 0xDC00
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}"


def columns(text: str) -> int:
    """How many terminal cells printable text takes."""
    if text.isascii():
        return len(text)
    import wcwidth  # slow to import, and seldom needed

    return max(wcwidth.wcswidth(text), 0)


def glyphs(text: str) -> Iterable[str]:
    """What a reader sees as single characters, such as a letter with its accents."""
    if text.isascii():
        return text
    import wcwidth

    return wcwidth.iter_graphemes(text)


def size(count: float) -> str:
    for unit, scale in (("TiB", 1 << 40), ("GiB", 1 << 30)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count / (1 << 20):.0f} MiB" if count >= 1 << 20 else f"{count / 1024:.0f} KiB"


def cpu_seconds(nanoseconds: int, decimals: int = 2) -> str:
    seconds = nanoseconds / 1e9
    return f"{seconds:,.{decimals if seconds < 100 else 0}f} CPU-s"


def cpu_time(nanoseconds: int) -> str:
    """As briefly as a label needs, from thousandths of a second to hours."""
    if nanoseconds >= 36_000e9:
        return f"{nanoseconds / 3600e9:,.{1 if nanoseconds < 360_000e9 else 0}f} CPU-h"
    return cpu_seconds(nanoseconds, 1 if nanoseconds >= 1e9 else 2 if nanoseconds >= 1e7 else 3)


def duration(seconds: float, tenths: bool = False) -> str:
    if tenths and seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, hours = int(seconds // 60), int(seconds // 3600)
    if hours >= 48:
        return f"{hours // 24:,} d {hours % 24} h"
    if hours:
        return f"{hours} h {minutes % 60:02d} m"
    return f"{minutes} m {int(seconds % 60):02d} s" if minutes else f"{int(seconds)} s"
