"""The settings file as people really save it."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isotop import cli
from isotop._base.errors import UsageError
from isotop._commands.arguments import parse
from isotop.model import Plot

SETTINGS = """\
display = "terminal"  # über SSH
fullscreen = true
no-legend = true
sample-ms = 500
script-names = false

[[plots]]
match = "acme-*"
label = "café work"

[[plots]]
match = "keepassxc"
hide = true
"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "isotop").mkdir()
    return tmp_path / "isotop/config.toml"


def understood(*flags):
    options = parse(flags)
    labels = [options.naming.label(Plot("/", name)) for name in ("acme-api", "keepassxc")]
    shown = options.display, options.fullscreen, options.no_legend
    return *shown, options.sample_ms, options.script_names, *labels


PLAIN = ("auto", False, False, 1000, True, "acme-api", "keepassxc")
WANTED = ("terminal", True, True, 500, False, "café work", "(hidden)")


@pytest.mark.parametrize(
    "saved",
    [
        SETTINGS,
        SETTINGS.replace("\n", "\r\n"),
        "\ufeff" + SETTINGS,
        SETTINGS.rstrip(),
        SETTINGS.replace("display", "Display").replace("terminal", "Terminal"),
        SETTINGS.replace("[[plots]]", "[[Plots]]", 1).replace("keepassxc", "KeePassXC"),
        SETTINGS.replace("sample-ms = 500", 'sample_ms = "500"'),
        SETTINGS.replace("café work", "café\u00a0work "),
    ],
    ids=[
        "plain",
        "CRLF",
        "BOM",
        "no last newline",
        "capitals",
        "capital rules",
        "underscore",
        "spaces",
    ],
)
def test_settings_work_however_they_were_saved(file, saved):
    assert understood() == PLAIN
    file.write_bytes(saved.encode())
    assert understood() == WANTED


def test_flags_win_even_when_they_repeat_the_usual_default(file):
    file.write_text(SETTINGS)
    flags = ("--display", "auto", "--no-fullscreen", "--legend", "--sample-ms", "1000")
    assert understood(*flags) == (*PLAIN[:4], *WANTED[4:])


def test_config_names_another_file_which_must_exist(file, tmp_path):
    file.write_text("nonsense")
    (tmp_path / "other.toml").write_text(SETTINGS)
    assert understood("--config", str(tmp_path / "other.toml")) == WANTED
    with pytest.raises(UsageError, match=r"none\.toml: cannot read the settings: no such file"):
        parse(["--config", str(tmp_path / "none.toml")])


@pytest.mark.parametrize("text", [SETTINGS, "nonsense"])
def test_the_demo_is_the_same_whatever_the_settings(file, text):
    file.write_text(text)
    assert understood("--demo") == PLAIN


def test_a_relative_config_home_is_ignored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CONFIG_HOME", "here")
    Path("here/isotop").mkdir(parents=True)
    Path("here/isotop/config.toml").write_text(SETTINGS)
    assert understood() == PLAIN


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ('dispaly = "terminal"', "unknown key 'dispaly'; did you mean display?"),
        ('display = "termnal"', "display cannot be 'termnal'; did you mean terminal?"),
        ("display = terminal", "line 1, 'display = terminal': invalid value"),
        ("\ndisplay = “terminal”", "line 2, 'display = “terminal”'"),
        ("record = true", "unknown key 'record'"),
        ('fullscreen = "yes"', "fullscreen cannot be 'yes'; write true or false"),
        ("fps = 0", "fps: give a number from 1 to 1000"),
        ("width = true", "width: give a whole number"),
        ("fps = 5\nFPS = 6", "fps is given twice"),
        ('match = "a"', "match belongs under a [[plots]] line"),
        ('[plots]\nmatch = "a"', "begin each rule with a line that says [[plots]]"),
        ('[[plot]]\nmatch = "a"', "did you mean plots?"),
        ('[[plots]]\nmatch = "a"\nhidden = true', "number 1: unknown key 'hidden'; did you mean"),
        ('[[plots]]\nmatch = "a"\nhide = true\nfps = 5', "fps belongs above the first [[plots]]"),
        ('[[plots]]\nmatch = "a"', "say what to do"),
        ("[[plots]]\nhide = true", "say which plots"),
        ('[[plots]]\nmatch = "a"\nlabel = ""', "label cannot be ''"),
        ('"\\u001b[2J" = 1', "unknown key '\\x1b[2J'"),
        pytest.param("a = " + "[" * 5000, "too deeply nested", id="nested"),
        pytest.param("#" * 70_000, "at most 64 KiB", id="long"),
        pytest.param(SETTINGS.encode("utf-16"), "save it as UTF-8", id="UTF-16"),
    ],
)
def test_a_mistake_is_told_in_one_line_with_the_file_and_the_cause(file, capsys, text, told):
    file.write_bytes(text if isinstance(text, bytes) else text.encode())
    assert cli.main(["--report"]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert f"{file}: " in err
    assert told in err


def test_a_mistake_is_told_by_the_service_but_does_not_stop_it(file, isotop):
    file.write_text('dispaly = "terminal"')
    assert isotop("--record", "--duration", 0).returncode == 2
    run = isotop("--record", "--wait", "--duration", 0.1)
    assert run.returncode == 0
    assert f"{file}: unknown key 'dispaly'; did you mean display?" in run.stderr
    assert "recording to " in run.stderr
    assert not parse(["--record", "--wait"]).script_names


@given(st.integers(0, len(SETTINGS)), st.integers(0, 12), st.text(max_size=3))
def test_a_damaged_file_is_understood_or_refused_by_name(file, start, length, noise):
    file.write_bytes((SETTINGS[:start] + noise + SETTINGS[start + length :]).encode())
    try:
        assert understood()[0] in ("auto", "terminal")
    except UsageError as error:
        assert str(error).startswith(f"{file}: ")
