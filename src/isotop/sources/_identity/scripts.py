"""Finds an interpreter's script among its arguments.

Arguments hold secrets. Wherever it is in doubt which one is the script, none is taken.
"""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from isotop._names.tags import INTERPRETER, OWN_NAME
from isotop.sources._identity.ids import UUID, without_random

_OWN_MODULES = f"{OWN_NAME}._"
_LONGEST = 64
_LONGEST_PATH = 4096
_EXTENSION = r"\.(?:py[cwz]?|[cm]?[jt]sx?|jar|war|java|rb|pl|php|phar|(?:ba|z|k|c|fi)?sh)"
_PLAINLY_A_SCRIPT = re.compile(rf"[^\s;=(]*{_EXTENSION}|[^\s;=(:]*/(?:s?bin|\.bin)/[\w.-]+")
#: A long option that turns something off takes no value.
_NEGATION = "--no-"
#: Rules out inline code and sentences, in case an option was misread.
_FILE_NAME = re.compile(rf"[^\s;=(]*|[^\n;=]*{_EXTENSION}")
#: File, folder and class names too common to tell one project from another.
_ENTRY_POINT = re.compile(rf"(?:main|index|__main__|mod){_EXTENSION}")
_INNER_FOLDERS = {"src", "lib", "bin", "dist", "build", "out", "public"}
_ENTRY_CLASSES = {"Main", "App", "Application", "Bootstrap", "Launcher", "MainKt", "main"}
_NO_FILE = re.compile(r"/dev/(?:stdin|fd/)|/proc/[^/]+/fd/|data:")
_URL = re.compile(r"\w+://[^/]*([^?#]*)")
_CHANGING = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (rf"(?i){UUID}|[0-9a-f]{{12,}}", "*"),
        (r"^tmp(?:\.[0-9A-Za-z]{6,10}|[0-9a-z_]{8})(?=\.\w+$|$)", "tmp*"),  # mktemp, tempfile
        (r"-\d+(?:\.\d+)+[-.\w]*(?=\.[jw]ar$)", ""),  # a version
        (r"\d{3,}(?:[-_.:T]\d+)*", "*"),  # a serial number, PID or date
    )
]
_NUMBERED = re.compile(r"\d\d|[-_]\d|\d\.[a-z]|^tmp")


class _Syntax(NamedTuple):
    """An interpreter's own options. A letter stands for a short one."""

    #: Those after which the code is inline or on stdin.
    inline: str
    #: Those that take a value, attached or in the next argument.
    valued: str = ""
    #: Those whose value is the script or module.
    naming: str = ""
    #: Letters that take whatever is attached, if anything.
    greedy: str = ""
    #: Long options known to take no value. After any other, the next word may be its value.
    plain: str = ""
    #: Words that come before the script.
    commands: str = ""


_SYNTAXES = {
    "python": _Syntax("c", "W X Q --check-hash-based-pycs --jit", "m"),
    "node": _Syntax(
        "e p --eval --print --run",
        "r C --require --import --loader --experimental-loader --conditions --env-file --title "
        "--env-file-if-exists --inspect-port --input-type --watch-path --icu-data-dir "
        "--openssl-config --disable-warning --unhandled-rejections --dns-result-order "
        "--max-http-header-size --test-reporter --test-name-pattern --test-skip-pattern",
        plain="--inspect --inspect-brk --expose-gc --enable-source-maps --watch --harmony "
        "--trace-warnings --trace-deprecation --trace-uncaught --pending-deprecation "
        "--throw-deprecation --preserve-symlinks --preserve-symlinks-main --use-openssl-ca "
        "--use-system-ca --openssl-legacy-provider --abort-on-uncaught-exception "
        "--experimental-vm-modules --experimental-modules --experimental-strip-types",
    ),
    "bun": _Syntax(
        "e p --eval --print",
        "r c d l F --preload --require --import --config --cwd --define --env-file --port "
        "--loader --filter --conditions --title --tsconfig-override",
        plain="--watch --hot --smol --bun --silent",
        commands="run x",
    ),
    "deno": _Syntax(
        "--eval",
        "c L --config --import-map --cert --location --seed --log-level --ext --port --host "
        "--preload",
        greedy="RWNES",
        commands="run serve task",
    ),
    "ruby": _Syntax(
        "e",
        "I r C E --enable --disable --encoding --external-encoding --internal-encoding",
        greedy="FixWKT0",
        plain="--yjit --jit --disable-gems",
    ),
    "perl": _Syntax("e E", "I", greedy="MmixFCdDV"),
    "php": _Syntax(
        "r B R E a --run --process-begin --process-code --process-end --",
        "d c z t S --define --php-ini --zend-extension --docroot --server",
        "f F --file --process-file",
    ),
    "shell": _Syntax(
        "c s",
        "o O --rcfile --init-file --emulate",
        plain="--login --norc --noprofile --posix --noediting --verbose",
    ),
    "fish": _Syntax(
        "c --command",
        "C d o p f --init-command --debug --debug-output --profile --features",
        plain="--login",
    ),
}
_OPTION_SETS = {
    language: [set(options.split()) for options in syntax] for language, syntax in _SYNTAXES.items()
}
_JAVA_VALUED = {
    "-cp", "-classpath", "--class-path", "-p", "--module-path", "--upgrade-module-path",
    "--add-modules", "--add-opens", "--add-exports", "--add-reads", "--patch-module",
    "--limit-modules", "--enable-native-access", "--source",
}  # fmt: skip
_JAVA_CLASS = re.compile(r"(?:[a-z_]\w*\.)*[A-Z][\w$]*|(?:[a-z_]\w*\.)+main")


def may_run_a_script(name: str) -> bool:
    """Whether the arguments can say more than `name`. A script run by its #! line has its own."""
    return bool(
        INTERPRETER.fullmatch(name) or _ENTRY_POINT.fullmatch(name) or _NUMBERED.search(name)
    )


@lru_cache(maxsize=256)
def language_of(program: str) -> str | None:
    found = INTERPRETER.fullmatch(program.rpartition("/")[2].removeprefix("-"))
    return found.lastgroup if found else None


def is_python_worker(arguments: Sequence[str]) -> bool:
    """One of multiprocessing's, which serves the script that started it."""
    return any(word.startswith("from multiprocessing.") for word in arguments[2:])


def is_isotops_helper(arguments: Sequence[str]) -> bool:
    """A child that isotop starts, to compile or to carve."""
    return any(word.startswith(_OWN_MODULES) for word in arguments[2:4])


def script_of(arguments: Sequence[str], directory: Callable[[], str]) -> str:
    """A short, lasting name for what an interpreter runs, or nothing.

    `directory` gives the process's working directory, or nothing.
    """
    if arguments and arguments[0].endswith("busybox"):
        arguments = arguments[1:]
    language = language_of(arguments[0]) if arguments else None
    if language is None:
        return ""
    words = iter(arguments[1:])
    found = _java_target(words) if language == "java" else _target(language, words)
    if found.startswith(_OWN_MODULES):
        return OWN_NAME
    if url := _URL.match(found):
        found, directory = url[1], str
    if len(found) > _LONGEST_PATH:
        return ""
    name = _name_of(found)
    if name is None:
        name = _name_of_project(found if found[0] == "/" else posixpath.join(directory(), found))
    return name


@lru_cache(maxsize=256)
def _name_of(path: str) -> str | None:
    """None if it is too common a name, so that its folder's must be used."""
    name = posixpath.basename(posixpath.normpath(path))
    if not path or _NO_FILE.match(path) or not _FILE_NAME.fullmatch(name):
        return ""
    return None if name in (".", "..") or _ENTRY_POINT.fullmatch(name) else _lasting(name)


def _name_of_project(path: str) -> str:
    *folders, last = posixpath.normpath(path).split("/")
    is_file = _ENTRY_POINT.fullmatch(last)
    parts = reversed(folders if is_file else [*folders, last])
    telling = (part for part in parts if part.strip(".") and part not in _INNER_FOLDERS)
    return _lasting(next(telling, last if is_file else ""))


def _lasting(name: str) -> str:
    name = name[: 2 * _LONGEST]
    for pattern, replacement in _CHANGING:
        name = pattern.sub(replacement, name)
    return without_random(name)[:_LONGEST]


def _target(language: str, words: Iterator[str]) -> str:
    syntax = _SYNTAXES[language]
    inline, valued, naming, _, plain, commands = _OPTION_SETS[language]
    is_shell = language == "shell"
    in_doubt, needs_command = False, bool(commands)
    for word in words:
        if word == "-" and not is_shell:
            return ""
        if word.startswith("--"):
            option, equals, value = word.partition("=")
            if option in inline:
                return ""
            if option == "--":
                return next(words, "")
            if option in naming:
                return value or next(words, "")
            if option in valued and not equals:
                next(words, "")
            is_plain = option in plain or option.startswith(_NEGATION)
            in_doubt |= not (equals or option in valued or is_plain)
        elif word.startswith(("-", "+") if is_shell else "-"):
            for end, letter in enumerate(word[1:], start=2):
                if letter in inline:
                    return ""
                if letter in naming:
                    return (word[end:] or next(words, "")).removesuffix(".__main__")
                # A shell takes its value from the next word, and goes on with this one.
                if letter in valued and (is_shell or not word[end:]):
                    next(words, "")
                in_doubt |= letter in syntax.greedy and word[-1] in inline  # as in perl -de
                if letter in syntax.greedy or (letter in valued and not is_shell):
                    break
        elif needs_command and word in commands:
            needs_command = False
        else:
            certain = not (in_doubt or needs_command)
            return word if certain or _PLAINLY_A_SCRIPT.fullmatch(word) else ""
    return ""


def _java_target(words: Iterator[str]) -> str:
    for word in words:
        option, _, value = word.partition("=")
        if word == "-jar":
            return next((word for word in words if not word.startswith("-")), "")
        if option in ("-m", "--module"):
            return (value or next(words, "")).partition("/")[0]
        if word in _JAVA_VALUED:
            next(words, "")
        elif word.endswith(".java") and not word.startswith("-"):
            return word
        elif _JAVA_CLASS.fullmatch(word):
            parts = word.split(".")
            generic = parts[-1] in _ENTRY_CLASSES
            return ".".join(parts[-2:]) if generic else parts[-1]
        elif not word.startswith("-"):  # an @file may hold the class, so its arguments follow
            return ""
    return ""
