"""A page in Chromium, and what a page holds. The benchmark uses it too."""

import contextlib
import json
import os
import re
import shutil

from playwright.sync_api import sync_playwright

DESKTOP = {"viewport": {"width": 1000, "height": 600}}
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
#: Counts the frames that are asked for and drawn, and keeps what the last was drawn with.
#: Frames are slow without a GPU, so a test that looks at no pixels can set `seen.blind`.
_SPY = """
window.seen = { frames: 0, draws: 0 };
const wrap = (holder, name, note) => {
  const real = holder[name];
  holder[name] = function (...given) {
    if (note(...given) !== "skip") return real.apply(this, given);
  };
};
wrap(window, "requestAnimationFrame", () => seen.frames++);
const gl = WebGL2RenderingContext.prototype;
wrap(gl, "drawArraysInstanced", () => ++seen.draws && seen.blind && "skip");
wrap(gl, "uniformMatrix4fv", (_, __, matrix) => seen.toClip = matrix);
addEventListener("securitypolicyviolation", (event) => console.error(event.violatedDirective));
"""
_SOFTWARE = (
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-gpu-compositing",
)
_PATIENCE_MS = 120_000


@contextlib.contextmanager
def chromium():
    """It draws without a GPU, and so alike on every machine."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            chromium_sandbox=os.geteuid() != 0,
            args=[*_SOFTWARE, "--disable-quic"],
        )


@contextlib.contextmanager
def visit(browser, file, script="", **device):
    """Afterwards, it must have said nothing was wrong and asked for nothing."""
    page, trouble = browser.new_page(**{"reduced_motion": "reduce", **device}), []
    page.set_default_timeout(_PATIENCE_MS)
    page.add_init_script(_SPY + script)
    page.on("console", lambda said: said.type == "error" and trouble.append(said.text))
    page.on("console", lambda said: "INVALID" in said.text and trouble.append(said.text))
    for event in ("pageerror", "dialog", "request"):
        page.on(event, lambda thing: trouble.append(getattr(thing, "url", thing)))
    with contextlib.closing(page):
        page.goto(file.as_uri())
        yield page
    assert [each for each in trouble if not str(each).startswith("data:")] == [file.as_uri()]


def at_rest(page):
    page.wait_for_function("() => document.querySelector('#land').ariaBusy == 'false'", polling=20)


def data_of(file):
    return json.loads(re.search(r'application/json">(.*?)</script>', file.read_text())[1])
