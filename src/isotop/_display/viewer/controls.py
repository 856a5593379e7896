"""The one table of controls. It makes the key bindings, the help and the manual's table."""

from typing import NamedTuple


class Control(NamedTuple):
    #: As the help writes them.
    keys: str
    effect: str
    #: The action for each Key name. Empty for the mouse.
    bindings: dict[str, str]


_PANS = {"left": "left", "right": "right", "up": "up", "down": "down"}

CONTROLS = (
    Control(
        "drag, arrows, w a s d",
        "pan; in a vista, look and walk",
        {**_PANS, "w": "up", "a": "left", "s": "down", "d": "right"}
        | {"W": "up", "A": "left", "S": "down", "D": "right"},
    ),
    Control(
        "wheel, + -",
        "zoom towards the pointer",
        {"+": "zoom in", "=": "zoom in", "-": "zoom out", "_": "zoom out"},
    ),
    Control(
        "right-drag, Q e",
        "orbit or turn; quarter turns",
        {"Q": "turn left", "e": "turn right", "E": "turn right"},
    ),
    Control(
        "PgUp PgDn, t",
        "tilt, or rise in a vista; top-down and back",
        {"pageup": "tilt up", "pagedown": "tilt down", "t": "top-down"},
    ),
    Control("r, Home", "reset the camera", {"r": "reset", "home": "reset"}),
    Control(
        "V b, k",
        "vista and back; next viewpoint; tell the camera",
        {"V": "vista", "b": "next viewpoint", "k": "tell camera"},
    ),
    Control("hover, click, Esc", "name; inspect; close", {"escape": "close"}),
    Control(
        "/, n N",
        "search; next and previous match",
        {"/": "search", "n": "next match", "N": "previous match"},
    ),
    Control(
        "c m i",
        "list the top plots by CPU; memory; disk",
        {"c": "top cpu", "m": "top memory", "i": "top disk"},
    ),
    Control("u", "what was unusual: the digest", {"u": "digest"}),
    Control(
        "h, { }",
        "timeline, to click and drag; zoom it",
        {"h": "timeline", "{": "timeline out", "}": "timeline in"},
    ),
    Control(", .", "move along the timeline", {",": "back", ".": "on"}),
    Control(
        "z z, right-drag; Z",
        "fit a stretch of the timeline; go back",
        {"z": "fit", "Z": "unfit", "backspace": "unfit"},
    ),
    Control("R", "replay the last day, or a fitted span", {"R": "replay"}),
    Control("g", "tour the landmarks", {"g": "tour"}),
    Control("l, L", "labels; legend", {"l": "labels", "L": "legend"}),
    Control("y", "decorative or dated strata (canyon)", {"y": "strata"}),
    Control("X", "cut the block open, and close it (canyon)", {"X": "section"}),
    Control(
        "[ ], End",
        "step through history; return (canyon)",
        {"[": "earlier", "]": "later", "end": "now"},
    ),
    Control("x", "drop the base level (river)", {"x": "drop"}),
    Control("P", "pause the picture, not the recording", {"P": "pause", "p": "pause"}),
    Control("o", "save a PNG in the working directory", {"o": "screenshot"}),
    Control(
        "Tab, Shift+Tab, v",
        "next view; previous view; pick one",
        {"tab": "next view", "backtab": "previous view", "v": "pick view"},
    ),
    Control("F11, f", "full screen", {"f11": "full screen", "f": "full screen"}),
    Control("?", "help; again for the legend's terms", {"?": "help"}),
    Control("q", "quit", {"q": "quit"}),
)

ACTIONS = {key: action for control in CONTROLS for key, action in control.bindings.items()}
#: Carried out by the view on show, if it has them.
VIEW_ACTIONS = ("strata", "earlier", "later", "now", "replay", "drop")
