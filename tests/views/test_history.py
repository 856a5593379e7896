import colorsys
import itertools

import chronicles
import numpy as np
import pytest
from chronicles import SECOND, START, Scribe, level_land, plot, usage

from isotop._base.errors import Failure
from isotop._names.naming import HIDDEN, Naming, Rule
from isotop._record.usage import Gap
from isotop._scene import BOTTOM, STRATA_ROWS, TOP, Place
from isotop.model import Kind
from isotop.views._canyon import legend
from isotop.views._canyon.history.keyframes import pack, unpack
from isotop.views._canyon.history.travel import CanyonHistory
from isotop.views._canyon.landscape import Landscape
from isotop.views._canyon.plots import PlotBook

zone = chronicles.zone
HEIGHTS = np.arange(-11, 62, 0.05)


class Recorded(CanyonHistory):
    """The view's side of history, with a record to show."""

    def __init__(self, rules=()):
        super().__init__(dated=True, naming=Naming(rules))
        self.scribe = Scribe()
        self.note_gap = self.scribe.note_gap
        self.consult(self.scribe.history)

    def note(self, wall, sample):
        self.keep_up(self.scribe.note(wall, sample))
        self.scribe.recorder.tick(wall)

    def keep(self, wall, land, labels):
        self.scribe.keep(wall, pack(land, labels, False))


@pytest.fixture
def history(zone):
    return Recorded()


def bands(history):
    """Each band's card, lowest z and highest z, from the bottom up, as clicking finds them."""
    groups = itertools.groupby(HEIGHTS, lambda z: history.describe_band(z, brief=True).title)
    spans = [list(heights) for _, heights in groups]
    return [(history.describe_band(zs[0], brief=False), zs[0], zs[-1]) for zs in spans]


def rock_at(history, z):
    return history.strata()[int((z - BOTTOM) / (TOP - BOTTOM) * STRATA_ROWS)].astype(int)


def keep_hours(history, hours):
    for hour in hours:
        history.note(START + 3600 * hour, usage(3600, job=SECOND))
        history.keep(START + 3600 * hour, level_land(hour / 10), (Place(f"hour {hour}", 1, 2),))


def test_bands_lie_oldest_first_and_as_thick_as_their_cpu_time(history):
    for minute, (name, seconds) in enumerate([("first", 10), ("second", 30), ("third", 20)], 1):
        history.note(START + 60 * minute, usage(60, **{name: seconds * SECOND}))
    found = bands(history)
    assert [card.title for card, _, _ in found] == [
        f"Mon 1 Jun 00:0{n} to 00:0{n + 1}" for n in range(3)
    ]
    assert [card.rows[-1][0] for card, _, _ in found] == ["first", "second", "third"]
    assert [(high - low) / 73 for _, low, high in found] == pytest.approx(
        [1 / 6, 3 / 6, 2 / 6], abs=0.005
    )
    assert [text for _, text in history.scale()] == ["00:00", "00:01", "00:02", "00:03"]
    assert [z for z, _ in history.scale()[:3]] == pytest.approx([f[1] for f in found], abs=0.06)


def test_a_band_adds_up_what_the_settings_label_or_hide(zone):
    history = Recorded([Rule("a*", "work"), Rule("vault", HIDDEN)])
    history.note(START + 60, usage(60, api=2 * SECOND, auth=2 * SECOND, vault=3 * SECOND))
    ((card, _, _),) = bands(history)
    assert [(name, text.split()[0]) for name, text in card.rows[3:]] == [
        ("work", "4.0"),
        (HIDDEN, "3.0"),
    ]


def test_the_rock_tells_the_kinds_apart(history):
    for minute, kind in enumerate(Kind, 1):
        history.note(START + 60 * minute, usage(60, kind, job=SECOND))
    colours = [rock_at(history, (low + high) / 2) for _, low, high in bands(history)]
    kernel, system, session, container = colours
    assert (kernel.argmax(), system.argmax(), session.argmax(), container.argmin()) == (2, 1, 0, 1)
    assert min(abs(a - b).sum() for a, b in itertools.combinations(colours, 2)) > 25


@pytest.mark.parametrize("kind", Kind)
def test_quiet_rock_and_busy_have_the_hue_that_the_key_gives_their_kind(history, kind):
    for minute, seconds in enumerate((1, 50), 1):
        history.note(START + 60 * minute, usage(60, kind, job=seconds * SECOND))
    hue = colorsys.rgb_to_hsv(*dict(legend.key(PlotBook()))[str(kind)])[0]
    for _, low, high in bands(history):
        rock = rock_at(history, (low + high) / 2).tolist()
        assert colorsys.rgb_to_hsv(*rock)[0] == pytest.approx(hue, abs=0.01)


def test_a_gap_is_a_dark_surface_that_says_how_long_and_why(history):
    history.note(START + 60, usage(60, before=SECOND))
    history.note_gap(Gap(START + 60, START + 7260, "sleep"))
    history.note(START + 7320, usage(60, after=SECOND))
    before, (card, low, _), after = bands(history)
    assert (before[0].rows[-1][0], after[0].rows[-1][0]) == ("before", "after")
    assert card.rows[:2] == (("lasted", "2 h 00 m"), ("why", "the machine was asleep"))
    assert rock_at(history, low + 0.1).sum() < rock_at(history, low - 1).sum() / 3


def test_a_long_history_keeps_its_last_week_readable_above_a_basement(history):
    for hour in range(1, 24 * 30):
        history.note(START + 3600 * hour, usage(3600, job=SECOND))
    basement, *beds = bands(history)
    assert basement[0].title.startswith("basement: all before Tue 23 Jun")
    assert 25 <= len(beds) <= 40


def test_the_newest_band_is_laid_no_higher_than_the_land_reaches(history):
    from isotop.views._canyon.look.rock import shown_height

    keep_hours(history, [4, 5])
    summit = shown_height(np.full((1, 1), 0.5, np.float32)).item()
    assert summit - 3 < history.scale()[-1][0] < summit


def test_the_table_is_the_same_object_until_history_has_moved_on(history):
    history.note(START + 1, usage(1, job=1))
    table = history.strata()
    history.note(START + 2, usage(1, job=1))
    assert history.strata() is table
    history.note(START + 70, usage(1, job=1))
    assert history.strata() is not table
    assert "strata = history" in history.legend()
    history.act("strata")
    assert (history.strata(), history.scale()) == (None, ())
    assert "strata decorative" in history.legend()


def test_a_plots_charts_follow_its_cpu_and_memory(history):
    for minute in range(1, 11):
        busy = minute in (3, 4)
        history.note(START + 60 * minute, usage(60, memory=minute << 30, job=120 * SECOND * busy))
    cpu, memory = history.charts(plot("job"))
    (cores,) = cpu.series
    assert cores.y.tolist() == [0, 0, 2, 2, 0, 0, 0, 0, 0, 0]
    assert (cpu.y_ends[1], memory.y_ends[1]) == ("2.00 cores", "10.0 GiB")
    assert (np.diff(memory.series[0].y) >= 0).all()
    assert history.charts(plot("stranger")) == ()


def test_the_keys_step_along_the_timeline_and_back_to_the_present(history):
    assert history.act("earlier") == "no history is kept yet"
    keep_hours(history, [1, 2, 3])
    history.note(START + 4 * 3600, usage(3600, job=SECOND))
    shown = []
    for action in ("earlier", "earlier", "earlier", "earlier", "later"):
        history.act(action)
        shown.append((history.past.labels[0].text, round(history.timeline().position * 4)))
    assert shown == [("hour 3", 3), ("hour 2", 2), ("hour 1", 1), ("hour 1", 1), ("hour 2", 2)]
    history.act("now")
    assert (history.past, history.timeline()) == (None, None)
    for action in ("earlier", "later"):
        history.act(action)
    assert history.past is None


def test_travel_shows_the_last_land_kept_by_then(history):
    with pytest.raises(Failure, match="no history is kept yet"):
        history.travel(START)
    keep_hours(history, [1, 2, 3])
    history.travel(START + 2.9 * 3600)
    assert history.past.landscape.height == pytest.approx(np.full((256, 256), 0.2), abs=1e-4)
    with pytest.raises(Failure, match="the earliest is from 2026-06-01 01:00"):
        history.travel(START)
    history.travel(START + 5 * 3600)
    assert history.past is None


@pytest.mark.parametrize("squeeze", [False, True])
def test_a_keyframe_is_the_land_to_within_its_steps(squeeze):
    chance = np.random.default_rng(1)

    def grid(most, *more):
        shape = (256, 256, *more)
        return (chance.random(shape) * most * (chance.random(shape) < 0.2)).astype(np.float32)

    cells = np.arange(256 * 256).reshape(256, 256)
    receivers = (cells + chance.choice([-257, -1, 0, 1, 256], cells.shape)).clip(0, cells.max())
    land = Landscape(grid(1.1) - 0.1, grid(1), grid(0.2, 4), grid(0.3), grid(50), receivers)
    labels = (Place("caf\xe9 mesa", 3.5, 4.0, (1, 2, 3)),)
    _, back, labels_back = unpack(START, pack(land, labels, squeeze))
    assert labels_back == labels
    for name in ("height", "lift", "water"):
        assert abs(getattr(back, name) - getattr(land, name)).max() < 3e-5
    assert abs(back.sediment - land.sediment).max() < 1e-3
    rivers = land.discharge > 1e-3
    np.testing.assert_allclose(back.discharge[rivers], land.discharge[rivers], rtol=0.04)
    assert (back.receivers == receivers)[rivers].all()
