"""The settings file: defaults for the flags that are preferences, and labels and hiding."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from isotop._base import directories
from isotop._base.errors import UsageError, cause_of
from isotop._commands.options import FLAGS
from isotop._names.naming import HIDDEN, PLAIN, Naming, Rate, Rule

_MOST_BYTES = 64 << 10
_MOST_RULES = 500
_LONGEST_TEXT = 200
_SLOWEST_RATE, _FASTEST_RATE = 0.1, 100

#: The flags that a key can stand for. They are listed as choices, then switches, then numbers.
_FLAGS = {name.replace("_", "-"): each for name, each in FLAGS.items() if each.in_settings}
_KEYS = (
    *sorted(_FLAGS, key=lambda key: (not _FLAGS[key].choices, bool(_FLAGS[key].convert))),
    "script-names",
    "plots",
)
_RULE_KEYS = ("match", "label", "hide", "rate")

#: Checks a flag's value as the command line does, and gives it converted. Raises UsageError.
Convert = Callable[[str, str], object]


class Settings(NamedTuple):
    #: By the name of the option.
    defaults: Mapping[str, object] = {}
    script_names: bool = True
    naming: Naming = PLAIN


def usual_file(system: bool = False) -> Path:
    directory = directories.system_directory if system else directories.user_directory
    return directory("config") / "config.toml"


def load(chosen: Path | None, convert: Convert, system: bool = False) -> Settings:
    """The chosen file, or the usual one if there is one. Raises UsageError."""
    file = chosen or usual_file(system)
    # A broken link is an error, since the missing settings may have hidden some names.
    if chosen is None and not os.path.lexists(file):
        return Settings()
    try:
        return _settings(_parse(file), convert)
    except UsageError as error:
        raise UsageError(f"{file}: {error}") from None


def _parse(file: Path) -> dict[str, Any]:
    import tomllib

    try:
        with file.open("rb") as stream:
            data = stream.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise UsageError(f"settings may take at most {_MOST_BYTES >> 10} KiB")
        text = data.decode("utf-8-sig")
        return tomllib.loads(text)
    except OSError as error:
        raise UsageError(f"cannot read the settings: {cause_of(error)}") from None
    except UnicodeDecodeError:
        raise UsageError("this is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(_syntax_error(error, text)) from None


def _syntax_error(error: Exception, text: str) -> str:
    cause, _, where = str(error).rpartition(" (at ")
    if not cause:
        return "a value is too long or too deeply nested"
    lines = text.split("\n")
    number = int(found[1]) if (found := re.match(r"line (\d+)", where)) else len(lines)
    return (
        f"line {number}, {_brief(lines[number - 1].strip())}: {cause[0].lower()}{cause[1:]}; "
        'write each key once, as in display = "terminal" or fullscreen = true'
    )


def _settings(table: dict[str, Any], convert: Convert) -> Settings:
    values = _by_key(table, _KEYS, misplaced=_RULE_KEYS, belongs="under a [[plots]] line")
    script_names = _switch("script-names", values.pop("script-names", True))
    entries = values.pop("plots", [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise UsageError("plots: begin each rule with a line that says [[plots]]")
    if len(entries) > _MOST_RULES:
        raise UsageError(f"plots: give at most {_MOST_RULES} rules; a glob can match many plots")
    rules: list[Rule | Rate] = []
    for number, entry in enumerate(entries, start=1):
        try:
            rules += _rule(entry)
        except UsageError as error:
            raise UsageError(f"[[plots]] number {number}: {error}") from None
    defaults = {
        key.replace("-", "_"): _preference(key, value, convert) for key, value in values.items()
    }
    labels = [rule for rule in rules if isinstance(rule, Rule)]
    rates = [rule for rule in rules if isinstance(rule, Rate)]
    return Settings(defaults, script_names, Naming(labels, rates))


def _by_key(
    table: dict[str, Any], keys: tuple[str, ...], misplaced: tuple[str, ...], belongs: str
) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for written, value in table.items():
        key = written.casefold().replace("_", "-").removeprefix("--")
        if key in misplaced:
            raise UsageError(f"{key} belongs {belongs}")
        if key not in keys:
            raise UsageError(f"unknown key {_brief(written)}; {_nearest(key, keys)}")
        if key == "plots" and isinstance(value, list) and isinstance(values.get(key), list):
            value = values[key] + value  # [[plots]] and [[Plots]]
        elif key in values:
            raise UsageError(f"{key} is given twice; keep one")
        values[key] = value
    return values


def _preference(key: str, value: object, convert: Convert) -> object:
    choices = _FLAGS[key].choices
    if not (choices or _FLAGS[key].convert):
        return _switch(key, value)
    text = str(value).strip().casefold()
    if choices and text not in choices:
        raise UsageError(f"{key} cannot be {_brief(value)}; {_nearest(text, choices)}")
    return convert(key, text[:_LONGEST_TEXT])


def _rule(entry: dict[str, Any]) -> list[Rule | Rate]:
    """A label or hiding, unless that is switched off, and a rate if it has one."""
    values = _by_key(entry, _RULE_KEYS, misplaced=_KEYS, belongs="above the first [[plots]] line")
    if "match" not in values:
        raise UsageError('say which plots it is for, as in match = "firefox"')
    if len(values) == 1:
        raise UsageError('say what to do, with label = "...", hide = true or rate = 4')
    match = _text("match", values["match"])
    label = _text("label", values["label"]) if "label" in values else None
    if _switch("hide", values.get("hide", False)):
        label = HIDDEN
    rules: list[Rule | Rate] = [Rule(match, label)] if label else []
    return [*rules, Rate(match, _rate(values["rate"]))] if "rate" in values else rules


def _rate(value: Any) -> float:
    if type(value) not in (int, float) or not _SLOWEST_RATE <= value <= _FASTEST_RATE:
        wanted = f"a number from {_SLOWEST_RATE} to {_FASTEST_RATE}, without quotes"
        raise UsageError(f"rate cannot be {_brief(value)}; give {wanted}")
    return float(value)


def _switch(key: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise UsageError(f"{key} cannot be {_brief(value)}; write true or false, without quotes")
    return value


def _text(key: str, value: object) -> str:
    if not isinstance(value, str) or not 0 < len(value.strip()) <= _LONGEST_TEXT:
        raise UsageError(
            f"{key} cannot be {_brief(value)}; give 1 to {_LONGEST_TEXT} characters in quotes"
        )
    return " ".join(value.split())  # a pasted no-break space would match nothing


def _nearest(word: str, choices: Iterable[str]) -> str:
    import difflib

    close = difflib.get_close_matches(word[:_LONGEST_TEXT], list(choices), n=1)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(choices)}"


def _brief(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= 60 else f"{text[:57]}...")
