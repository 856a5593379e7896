"""The parser, built from the flags that the commands declare, and the checks between them."""

import argparse
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from isotop import __version__
from isotop._base import progress
from isotop._base.errors import UsageError
from isotop._base.flags import Flag, Heading, spelled
from isotop._base.text import printable
from isotop._commands import run, settings
from isotop._commands.options import FLAGS, Options, flags_of
from isotop._commands.playlist import SAVED_VIEW

_DESCRIPTION = """This machine's history as a canyon: memory lifts mesas, CPU time cuts gorges.
Each program has a place in the land, and is called a plot."""
_EXAMPLES = {
    Heading.SEE: ["isotop", "isotop --demo", "isotop --install-service"],
    Heading.MEASURE: ["isotop -- make -j8", "isotop --output build.png -- make -j8"],
    Heading.ASK: ["isotop --digest", "isotop --report --since yesterday"],
    Heading.WALLPAPER: ["isotop --vista --output wall.png --no-legend"],
    Heading.SHARE: ["isotop --output canyon.html", "isotop --since 3d --timelapse days.webp"],
    Heading.SERVER: ["ssh host isotop --export - | isotop --open -", "isotop --open /var/log/atop"],
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message.removeprefix('argument ')}; see isotop --help")


def parse(argv: Sequence[str] | None = None) -> Options:
    """Checked arguments, with every default filled in. Raises UsageError."""
    words, command = list(sys.argv[1:] if argv is None else argv), None
    if "--" in words:
        words, command = words[: words.index("--")], words[words.index("--") + 1 :]
    parser, argv = build_parser(), _with_signed_values(words)
    args, unknown = parser.parse_known_args(argv)
    typed = Options(**vars(args), command=command)
    if unknown:
        parser.error(_unknown_argument(unknown[0], typed))
    _check_combinations(typed)
    saved = _settings(parser, typed)
    if saved.defaults:
        parser.set_defaults(**saved.defaults)
        args = parser.parse_args(argv)
    options = Options(**vars(args), script_names=saved.script_names, naming=saved.naming)
    for name, flag in FLAGS.items():
        if callable(flag.default) and getattr(options, name) is None:
            setattr(options, name, flag.default(options))
    for name in typed.given(*FLAGS):
        _check(name, options)
    options.command = command
    options.wants_display = any(word.partition("=")[0] == "--display" for word in words)
    if command is not None:
        run.check(options)
    return options


def build_parser(completions: Mapping[str, object] = {}) -> argparse.ArgumentParser:
    """`completions` are shtab's, by the metavar of the flags that they complete."""
    parser = _Parser(
        prog="isotop",
        usage="%(prog)s [options] [-- COMMAND...]",
        description=_DESCRIPTION,
        epilog="In a live view, ? lists the controls.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"isotop {__version__}")
    sections = {
        heading: parser.add_argument_group(
            heading.value, "\n".join(f"  {line}" for line in _EXAMPLES.get(heading, ())) or None
        )
        for heading in Heading
    }
    for group in Options.__bases__:
        for name, flag in flags_of(group).items():
            section = sections[flag.heading or vars(group)["HEADING"]]
            action = section.add_argument(spelled(name), **_keywords(flag))
            if completion := completions.get((flag.metavar or "").removesuffix(".png")):
                vars(action)["complete"] = completion
            if flag.opposite:
                word, meaning = flag.opposite
                section.add_argument(word, action="store_false", dest=name, help=meaning)
    return parser


def _keywords(flag: Flag) -> dict[str, Any]:
    if not (flag.convert or flag.choices):
        return {"action": "store_true", "help": flag.help}
    default = None if callable(flag.default) else flag.default
    meaning = flag.help + (f" (default {default})" if isinstance(default, str | int) else "")
    value = {"metavar": flag.metavar, "type": flag.convert, "choices": flag.choices}
    return {"help": meaning, "default": default, **value, **flag.extra}


def _with_signed_values(argv: Sequence[str]) -> list[str]:
    """argparse would take the -2h of `--since -2h` for a flag, but not that of `--since=-2h`."""
    signed = [spelled(name) for name, flag in FLAGS.items() if flag.signed]
    words: list[str] = []
    for word in argv:
        if words and words[-1] in signed and re.match(r"- ?[\d.]", word):
            words[-1] += f"={word}"
        else:
            words.append(word)
    return words


def _settings(parser: argparse.ArgumentParser, args: Options) -> settings.Settings:
    def convert(key: str, text: str) -> object:
        try:
            return getattr(parser.parse_args([f"--{key}={text}"]), key.replace("-", "_"))
        except UsageError as error:
            raise UsageError(str(error).removeprefix("--")) from None

    ignored = any(FLAGS[name].ignores_settings for name in args.given(*FLAGS))
    system = args.system and args.install_service  # a reader's settings are their own
    try:  # a file that was asked for by name is checked even then
        found = settings.load(args.config, convert, system) if args.config or not ignored else None
    except UsageError as error:
        if not args.wait:
            raise
        # The service must record anyway. The file may have forbidden scripts' names, so omit them.
        progress.say(f"{printable(str(error))} (recording without settings, or scripts' names)")
        return settings.Settings(script_names=False)
    return found if found and not ignored else settings.Settings()


def _unknown_argument(text: str, args: Options) -> str:
    import difflib

    if not text.startswith("-") and (args.since or args.until or args.at or args.every):
        return f'unknown argument {text!r}; put quotes round a time with spaces, as in "90 min"'
    if not text.startswith("-"):
        return f"unknown argument {text!r}; to measure a command, put -- before it"
    flags = [spelled(name) for name in FLAGS]
    close = difflib.get_close_matches(text.partition("=")[0], flags, n=1, cutoff=0.7)
    return f"unknown argument {text!r}" + (f"; did you mean {close[0]}?" if close else "")


def _check(name: str, options: Options) -> None:
    flag, cure = FLAGS[name], f"use --view {SAVED_VIEW}"
    if flag.canyon == "listed" and SAVED_VIEW not in options.views:
        raise UsageError(f"{spelled(name)} needs the {SAVED_VIEW}; add it to --views")
    if flag.canyon == "first" and options.view != SAVED_VIEW:
        raise UsageError(f"the {options.view} keeps no history for {spelled(name)}; {cure}")
    if flag.check:
        flag.check(options)


def _check_combinations(typed: Options) -> None:
    given = {name: FLAGS[name] for name in typed.given(*FLAGS)}
    for name, flag in given.items():
        needs = flag.needs.split()
        if needs and not typed.given(*needs) and not (flag.unless and flag.unless(typed)):
            partners = " or ".join(map(spelled, needs))
            raise UsageError(f"{spelled(name)} does nothing alone; add {partners}")
    for name, flag in given.items():
        if rivals := typed.given(*flag.excludes.split()):
            raise UsageError(f"{spelled(name)} and {spelled(rivals[0])} do not combine; drop one")
