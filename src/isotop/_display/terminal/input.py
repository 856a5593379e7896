"""Bytes from a terminal become keys, mouse events and replies to queries."""

import codecs
import re
from typing import Literal, NamedTuple

from isotop._display.viewer.events import Button, Event, Key, Pointer, Wheel

SUSPEND = Key("ctrl-z")
REDRAW = Key("ctrl-l")
#: How long the rest of a sequence may take to come. After that, a lone escape byte is the Esc key.
_ESCAPE_SECONDS = 0.08
_SEQUENCE_SECONDS = 2.0
_LONGEST_SEQUENCE = 1024

_SEQUENCE = re.compile(
    r"\x1b(?:\[(?P<csi>M...|\[[A-E]|(?!M)[ -#%-?]*\$?[@-Z\\-~])|O(?P<ss3>[@-~])"
    r"|(?P<string>(?:_G|P[01>]|\][0-9])[^\x1b\x07]*)(?:\x1b\\|\x07))",
    re.DOTALL,
)
_BEGINNING = re.compile(
    r"\x1b(?:\[(?:M.{0,2}|\[|[ -#%-?]*\$?)|[O_P\]]|(?:_G|P[01>]|\][0-9])[^\x1b\x07]*\x1b?)?\Z",
    re.DOTALL,
)
_MOUSE = re.compile(r"<([0-9]{1,5});(-?[0-9]{1,6});(-?[0-9]{1,6})([Mm])")
_CONTROLS = {
    "\r": "enter",
    "\n": "enter",
    "\t": "tab",
    "\x08": "backspace",
    "\x7f": "backspace",
    "\x1b": "escape",
    "\x1a": SUSPEND.name,
    "\x0c": REDRAW.name,
}
_BY_LETTER = {
    "A": "up",
    "B": "down",
    "C": "right",
    "D": "left",
    "H": "home",
    "F": "end",
    "Z": "backtab",
}
_BY_NUMBER = {
    "1": "home",
    "7": "home",
    "4": "end",
    "8": "end",
    "5": "pageup",
    "6": "pagedown",
    "23": "f11",
}
_BUTTONS: tuple[Button, ...] = ("left", "middle", "right")
_MOTION, _WHEEL, _EXTRA_BUTTON, _LEFT_WINDOW = 32, 64, 128, 256


class Reply(NamedTuple):
    topic: Literal[
        "status", "attributes", "graphics", "cell size", "true colour", "pixel mouse", "xterm.js"
    ]
    values: tuple[int, ...] = ()


_REPLIES = {
    re.compile(r"[03]n"): Reply("status"),
    re.compile(r"\?[0-9;]*c"): Reply("attributes"),
    re.compile(r"6;([0-9]{1,4});([0-9]{1,4})t"): Reply("cell size"),
    re.compile(r"\?1016;[123]\$y"): Reply("pixel mouse"),
    re.compile(r"P[01]\$r.*48[:;]2[:;0]*1[:;]2[:;]3m"): Reply("true colour"),
    re.compile(r"P>\|xterm\.js.*"): Reply("xterm.js"),
}


class Parser:
    """Takes input in pieces of any size. Mouse positions are as the terminal counts them."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""
        self._last_input_at = 0.0
        self._pasting = False

    def feed(self, data: bytes, now: float) -> list[Event | Reply]:
        """Call it with no data too, so that an unfinished sequence can time out."""
        if data:
            self._last_input_at = now
        text, self._held = self._held + self._decoder.decode(data), ""
        found: list[Event | Reply | None] = []
        at = 0
        while at < len(text):
            char = text[at]
            if match := _SEQUENCE.match(text, at):
                found.append(self._sequence(match["csi"] or match["ss3"] or match["string"]))
                at = match.end()
            elif _BEGINNING.match(text, at):
                rest = text[at:]
                timeout = _ESCAPE_SECONDS if rest == "\x1b" else _SEQUENCE_SECONDS
                if now - self._last_input_at < timeout and len(rest) < _LONGEST_SEQUENCE:
                    self._held = rest
                elif rest == "\x1b":
                    found.append(Key("escape"))
                break
            else:
                # Pasted text is dropped: as keys it would be a burst of commands.
                if not self._pasting and (char in _CONTROLS or char.isprintable()):
                    found.append(Key(_CONTROLS.get(char, char)))
                at += 1
        if now - self._last_input_at > _SEQUENCE_SECONDS:
            self._pasting = False
        return [item for item in found if item is not None]

    def _sequence(self, body: str) -> Event | Reply | None:
        if body in ("200~", "201~"):
            self._pasting = body == "200~"
            return None
        if mouse := _MOUSE.fullmatch(body):
            return _mouse(int(mouse[1]), int(mouse[2]), int(mouse[3]), mouse[4] == "m")
        if answer := re.match(r"_G(?:[^;]*,)?i=([0-9]{1,10})[^;]*;(OK)?", body):
            return Reply("graphics", (int(answer[1]), int(bool(answer[2]))))
        for pattern, reply in _REPLIES.items():
            if answer := pattern.fullmatch(body):
                return reply._replace(values=tuple(map(int, answer.groups())))
        if key := re.fullmatch(r"([0-9]*)(?:;[0-9]+)?([A-Z~])", body):
            name = _BY_NUMBER.get(key[1]) if key[2] == "~" else _BY_LETTER.get(key[2])
            return Key(name) if name else None
        return None


def _mouse(code: int, x: int, y: int, released: bool) -> Event | None:
    button = code & 3
    if code & _LEFT_WINDOW:
        return Pointer("leave", x, y)
    if code & _EXTRA_BUTTON:
        return None
    if code & _WHEEL:
        return Wheel(x, y, 1 - 2 * button) if button < 2 and not released else None
    if code & _MOTION:
        return Pointer("move", x, y)
    if button >= len(_BUTTONS):
        return None
    return Pointer("release" if released else "press", x, y, _BUTTONS[button])
