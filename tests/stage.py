"""A small made-up view, and a Viewer on it whose clock the test turns."""

import threading
import time
from collections import Counter

import numpy as np
from helpers import PATIENCE

from isotop._display.viewer.events import Key, Pointer
from isotop._display.viewer.viewer import Viewer
from isotop._scene import KIND_COLOURS, STRATA_ROWS, Card, Place, Relief, Scene, Trails
from isotop._session import Session
from isotop.model import Snapshot
from isotop.render._cpu import CpuRenderer
from isotop.render._hud.fonts import lettering_for
from isotop.render._hud.marks import Text

PLAIN, RADIUS = 10.0, 18
#: Name, x, y and height.
MESAS = (("alpha", 60, 70, 40.0), ("beta", 190, 90, 30.0), ("alpine", 120, 200, 24.0))
KEY = tuple(zip(("kernel", "system", "session", "container"), KIND_COLOURS, strict=True))
LEGEND = ("x600 6 h 12 m", "995,554 droplets = 9,955 CPU-s", "rain = CPU, 1 droplet / 10 ms")


def relief(lift=0.0):
    y, x = np.mgrid[:256, :256]
    heights = np.full((256, 256), PLAIN + lift, np.float32)
    for _, across, down, top in MESAS:
        heights[np.hypot(x - across, y - down) <= RADIUS] = top + lift
    ground = np.full((256, 256, 4), (200, 140, 90, 0), np.uint8)
    strata = np.full((STRATA_ROWS, 3), (160, 70, 50), np.uint8)
    return Relief(heights, ground, strata, np.zeros_like(heights))


def steady_rain():
    """One trail born every tenth of a second, for ten minutes."""
    count = 6000
    path = np.linspace((100, 100), (140, 140), 40, dtype=np.float32)
    colours = np.full((count, 4), 255, np.uint8)
    births = np.arange(count) / 10
    return Trails(np.tile(path, (count, 1, 1)), np.full(count, 40), births, colours, births > 0)


def words(layout):
    return [m.text for block in layout.blocks for m in block.marks if isinstance(m, Text)]


class Mesas:
    def __init__(self, name="mesas"):
        self.name = name
        self.relief = relief()
        self.labels = tuple(Place(f"{name} mesa", x, y) for name, x, y, _ in MESAS)
        self.trails = self.timeline = None
        self.lively, self.renewal = False, 1.0
        self.failure = None
        self.calls = Counter()
        self.threads = set()
        self.actions = []

    def _called(self, method):
        self.calls[method] += 1
        self.threads.add(threading.current_thread())

    def record(self, usage):
        self._called("record")

    def step(self):
        self._called("step")
        if self.failure:
            raise self.failure

    def catch_up(self, strides, count, seconds):
        pass

    def scene(self, detail=4):
        self._called("scene")
        legend = (self.name, *LEGEND, *self.actions)
        state = {"timeline": self.timeline, "lively": self.lively, "renewal": self.renewal}
        return Scene(self.relief, 1.0, self.trails, self.labels, legend, KEY, **state)

    def describe(self, point, on_side, brief):
        self._called("describe")
        for name, x, y, _ in MESAS:
            if np.hypot(point[0] - x, point[1] - y) <= RADIUS + 1.5:
                return Card(f"this is {name}", () if brief else (("memory", f"{x} MiB"),))
        return Card("side face") if on_side else None

    def find(self, query):
        self._called("find")
        return [place for place in self.labels if query in place.text]

    def act(self, action):
        self._called("act")
        self.actions.append(action)
        return f"did {action}"


class Idle:
    def sample(self, elapsed=0.0):
        return Snapshot(elapsed, elapsed, ())

    def close(self):
        pass


class Stage:
    def __init__(self, size=(1200, 700), legend=True, session=None, detailed=False):
        self.now = self.cpu = 0.0
        #: What each frame is taken to cost, in CPU seconds.
        self.frame_cost = 0.0
        self.view, self.other = Mesas(), Mesas("others")
        views = {"mesas": self.view, "others": self.other}
        self.session = session or Session(Idle(), views, "mesas", 50)
        self.metrics = lettering_for(*size).metrics(*size)
        self.viewer = Viewer(
            self.session,
            CpuRenderer(),
            self.metrics,
            1e5,
            legend,
            lambda: self.now,
            self._cpu_clock,
            detailed,
        )
        self.shots = []

    def _cpu_clock(self):
        """Like a real one, it never reads the same twice."""
        self.cpu += 1e-9
        return self.cpu

    @property
    def words(self):
        return words(self.shots[-1].layout) if self.shots else []

    @property
    def frame(self):
        return self.shots[-1].frame

    def says(self, text):
        return any(text in line for line in self.words)

    def run(self, seconds, step=0.05):
        """Let this much of the viewer's time pass, with the session's thread keeping up."""
        for _ in range(round(seconds / step)):
            self.now += step
            deadline = time.monotonic() + PATIENCE
            while True:
                if shot := self.viewer.draw():
                    self.shots.append(shot)
                    self.cpu += self.frame_cost
                if not self.viewer.waiting:
                    break
                assert time.monotonic() < deadline
                time.sleep(0.001)
                self.now += 1e-5

    def press(self, *keys, then=1.0):
        for key in keys:
            self.viewer.handle(Key(key))
        self.run(then)

    def point(self, *steps, then=0.3):
        for step in steps:
            self.viewer.handle(Pointer(*step))
        self.run(then)

    def click(self, x, y):
        self.point(("press", x, y), ("release", x, y))

    def pixel_of(self, *point):
        return self.viewer.rig.projection().to_screen(*point)
