"""The page's timeline and digest, as HTML that reads well without its script."""

from collections.abc import Callable, Iterable, Sequence
from html import escape

from isotop._base import times
from isotop._display.export.page.story import Story
from isotop._scene import Colour, Timeline
from isotop.model import Plot

_TROUBLE = "the history's files are damaged or cannot be written, so some of it may be missing"
#: From a plot as it may be shown to its number on the page.
KeyOf = Callable[[Plot], int]


def safe(phrases: Iterable[str], troubles: Sequence[str]) -> list[str]:
    """A phrase that tells one of the troubles is replaced by one that names no file."""
    return [
        _TROUBLE if any(it and it in phrase for it in troubles) else phrase for phrase in phrases
    ]


def dot(colour: Colour) -> str:
    return f'<svg class="dot"><circle cx="50%" cy="50%" r="50%" fill="rgb{colour}"/></svg>'


def name(text: str) -> str:
    """Isolated, so that a right-to-left name does not reorder its neighbours."""
    return f"<bdi>{escape(text)}</bdi>"


def findings(story: Story, key_of: KeyOf) -> str:
    told, items = story.digest, []
    for finding, lead in zip(told.findings, story.leads, strict=False):
        plot = "" if finding.plot is None else f' data-plot="{key_of(finding.plot)}"'
        before, label, after = lead.text.partition(finding.label or "\0")
        text = escape(before) + (name(label) if label else "") + escape(after)
        items.append(f'<li><button data-wall="{lead.wall}"{plot}>{text}</button></li>')
    notes = safe(told.notes, story.troubles)
    if more := len(told.findings) - len(items):
        notes.insert(0, f"there are {more:,} more")
    elif told.seconds and not items:
        notes.insert(0, "all was quiet: nothing unusual happened")
    since, until = map(times.dated, told.span)
    return (
        f'<section id="digest"><h2>What happened</h2><p>{since} to {until}</p>'
        f"<ul>{''.join(items)}</ul>{sentences(notes)}</section>"
    )


def sentences(notes: Sequence[str]) -> str:
    whole = (f"{escape(note[:1].upper() + note[1:])}." for note in notes)
    return f'<p class="notes">{" ".join(whole)}</p>' if notes else ""


def timeline(line: Timeline, shown: str, keys: dict[str, int]) -> str:
    """`keys` has the numbers of plots, by label."""
    count, floor = len(line.activity), [0.0] * len(line.activity)
    layers, names = [], []
    for layer in line.layers:
        floor = [below + value for below, value in zip(floor, layer.values, strict=True)]
        layers.append(f'<path fill="rgb{layer.colour}" d="{_bars(floor)}"/>')
        plot = f' data-plot="{keys[layer.name]}"' if layer.name in keys else " disabled"
        names.append(f"<button{plot}>{dot(layer.colour)}{name(layer.name)}</button>")
    gaps = "".join(f'<path class="gap" d="M{at * count:.2f} 0v100"/>' for at in line.gaps)
    ticks = "".join(
        f'<svg x="{at:.2%}"><path d="M.5 0v14"/><text x="4" y="13">{escape(text)}</text></svg>'
        for at, text in line.ticks
        if at < 0.96
    )
    return _footer(
        "timeline",
        shown,
        f'<div id="layers">{"".join(names)}</div><span id="reading"></span>'
        f'<span class="top">top {escape(line.top)}</span>',
        f'<svg id="load" viewBox="0 0 {count} 100" preserveAspectRatio="none">'
        f'<path class="rest" d="{_bars(line.activity)}"/>{"".join(reversed(layers))}{gaps}</svg>'
        f'<svg id="ticks">{ticks}</svg>',
    )


def before_and_after() -> str:
    ends = '<text y="13">before</text><text x="100%" y="13" text-anchor="end">after</text>'
    return _footer("pair", "after", "", f'<svg id="load"></svg><svg id="ticks">{ends}</svg>')


def _footer(kind: str, shown: str, beside_it: str, track: str) -> str:
    return (
        f'<footer id="{kind}"><div class="heading">'
        '<button id="play" class="live" aria-label="Play" aria-pressed="false"></button>'
        f'<h2 id="shown">{escape(shown)}</h2>{beside_it}</div><div id="track">{track}'
        '<input id="slider" class="live" type="range" min="0" max="1" step="any" value="1"'
        ' aria-label="Time"></div></footer>'
    )


def _bars(heights: Sequence[float]) -> str:
    return "M0 100" + "".join(f"V{100 - 100 * height:.1f}h1" for height in heights) + "V100z"
