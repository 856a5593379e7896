"""The web page: what it holds, and every control in a real browser."""

import io
import json
import math
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import ISOTOP, PATIENCE
from machines import Machine, plot_at
from pages import DESKTOP, PHONE, at_rest, chromium, data_of, visit
from PIL import Image
from scripted import record

from isotop import history, pictures
from isotop._record.location import this_machine
from isotop.cli import main
from isotop.model import Plot
from isotop.render._camera import Camera
from isotop.render._photo.photograph import photograph
from isotop.views.canyon import Canyon
from isotop.views.river import River

pytestmark = pytest.mark.slow

HOSTILE = "</script><img src=x onerror=alert(1)><!--$data"
HEBREW, OVERRIDE = "שלום 2", "evil\u202egnp"
TALL, BUSY, SECRET = (
    plot_at(150, 110, "tall"),
    plot_at(80, 90, HOSTILE),
    plot_at(60, 190, "keepass"),
)
CLIENT = Plot("/user.slice/user-1000.slice/alice.scope", "acme-secret")
RULES = """
[[plots]]
match = "keepass"
hide = true
[[plots]]
match = "acme-*"
label = "client work"
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Half a day of a machine, with a burst in its middle, as canyon.html."""
    folder, machine = tmp_path_factory.mktemp("page"), Machine()
    (folder / "isotop").mkdir()
    (folder / "isotop/config.toml").write_text(RULES)
    for plot, gib in ((TALL, 6), (BUSY, 0.1), (SECRET, 3), (CLIENT, 0.3)):
        machine.start(plot, gib)
    hebrew, override = (machine.start(Plot("/odd", name), 0.2) for name in (HEBREW, OVERRIDE))
    small = {
        machine.start(Plot("/small", f"small{n}"), n / 900): 0.001 - n / 4e4 for n in range(20)
    }
    usual = {BUSY: 0.5, SECRET: 0.2, CLIENT: 0.05, hebrew: 0.01, override: 0.02, **small}
    burst = {**usual, hebrew: 3}
    samples = [*machine.hours(7, usual), *machine.hours(1, burst)[1:], *machine.hours(4, usual)[1:]]
    with pytest.MonkeyPatch.context() as patch:
        for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME"):
            patch.setenv(name, str(folder))
        record(this_machine().land, samples)
        assert (
            main(["--open", str(folder / "isotop"), "--output", str(folder / "canyon.html")]) == 0
        )
        yield folder


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    with chromium() as launched:
        yield launched


def told(home, *flags):
    command = [*ISOTOP, "--open", home / "isotop", "--json", *flags]
    return json.loads(subprocess.check_output(command, timeout=PATIENCE))


def table(page):
    """Each row that is shown: its label and amounts."""
    return page.locator("tbody tr:not([hidden])").evaluate_all(
        "rows => rows.map(row => [row.cells[0].textContent,"
        " ...[...row.cells].slice(1).map(cell => Number(cell.dataset.amount))])"
    )


def camera(page):
    """Yaw, pitch, pixels to a cell and the pixel of the block's middle, from what was drawn."""
    at_rest(page)
    box = page.locator("#land").bounding_box()
    axes = (
        np.reshape(page.evaluate("seen.toClip"), (4, 4))[:, :2] * (box["width"], -box["height"]) / 2
    )
    scale = math.hypot(*axes[:2, 0])
    yaw, pitch = math.atan2(-axes[1, 0], axes[0, 0]), math.acos(min(-axes[2, 1] / scale, 1))
    middle = (127.5, 127.5, 9, 1) @ axes
    return np.array([math.degrees(yaw) % 360, math.degrees(pitch), scale, *middle])


def spot(page, text):
    """The pixel that a label points at."""
    at_rest(page)
    box = page.locator(f".spot:has(+ .plate:has-text('{text}'))").bounding_box()
    return box["x"] + 4, box["y"] + 4


def stage(page):
    at_rest(page)
    return np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"), float)


def test_a_page_holds_only_labels_and_amounts(home):
    text, data = (home / "canyon.html").read_text(), data_of(home / "canyon.html")
    words = re.sub(r"[A-Za-z0-9+/]{200,}", "", text)
    for secret in ("keepass", "acme", "alice", "user.slice", "/test/", "/odd", str(home), "\u202e"):
        assert secret not in words
    cells = {plot["label"]: plot["cell"] for plot in data["plots"]}
    assert (cells["(hidden)"], cells["client work"], cells["tall"]) == (None, None, [*TALL.cell])
    assert len(data["lands"]) >= 10
    pins = [place for land in data["lands"] for place in land["labels"]]
    assert TALL.cell in [(pin["x"], pin["y"]) for pin in pins]
    assert SECRET.cell not in [(pin["x"], pin["y"]) for pin in pins]


def test_without_scripts_or_webgl_it_shows_a_still_and_the_reports_figures(home, browser):
    def top(order):
        rows = told(home, "--report", "--sort", order, "--top", "15")["plots"]
        return [[row["label"], row["cpu_seconds"], row["memory_bytes"]] for row in rows]

    file, by_cpu = home / "canyon.html", top("cpu")
    with visit(browser, file, java_script_enabled=False, **DESKTOP) as page:
        assert page.locator("#still").is_visible() and not page.locator("#slider").is_visible()
        cells = page.locator("tbody tr:visible > :nth-child(-n + 2)").all_inner_texts()
        assert cells == [text for label, cpu, _ in by_cpu for text in (label, f"{cpu:,.2f}")]
        assert page.locator("li").all_inner_texts() == [it["text"] for it in told(home, "--digest")]
    no_webgl = "HTMLCanvasElement.prototype.getContext = () => null;"
    with visit(browser, file, no_webgl, **PHONE) as page:
        assert page.locator("#still").evaluate("still => still.naturalWidth") > 1000
        assert page.locator("#still").is_visible() and table(page) == by_cpu
        page.get_by_role("button", name="MEMORY", exact=True).tap()
        assert table(page) == top("memory") != by_cpu
        page.get_by_role("button", name="NAME").tap()
        names = [row[0] for row in table(page)]
        page.get_by_role("button", name="NAME").tap()
        assert names[0] == "(hidden)" and [row[0] for row in table(page)] == names[::-1]

        assert {HOSTILE, HEBREW, "evil\\u202egnp"} <= {row[0] for row in by_cpu}
        assert page.locator("img").count() == 1 and page.locator("script").count() == 2
        row = page.locator("tr", has_text=HEBREW)
        lefts = [part.bounding_box()["x"] for part in row.locator(".dot, bdi, td").all()]
        assert lefts == sorted(lefts)


def test_the_policy_stops_a_request_and_a_script(home, browser):
    (home / "other.js").write_text("window.ran = true")
    page = browser.new_page()
    page.add_init_script("HTMLCanvasElement.prototype.getContext = () => null;")
    page.goto((home / "canyon.html").as_uri())
    refused = page.evaluate("""() => new Promise(done => {
        const refused = [];
        addEventListener("securitypolicyviolation", event => {
            if (refused.push(event.effectiveDirective) == 4) done(refused.sort());
        });
        const add = (tag, fields) =>
            document.body.append(Object.assign(document.createElement(tag), fields));
        add("script", {src: "other.js"});
        add("script", {textContent: "window.ran = true"});
        add("img", {src: "other.png"});
        fetch("other.js").catch(() => {});
        setTimeout(() => done(refused), 30000);
    })""")
    assert refused == ["connect-src", "img-src", "script-src-elem", "script-src-elem"]
    assert page.evaluate("window.ran") is None
    page.close()


def test_every_control_at_a_desktop(home, browser):
    lands = data_of(home / "canyon.html")["lands"]
    with visit(browser, home / "canyon.html", **DESKTOP) as page:
        mouse, keys, tip, shown = (
            page.mouse,
            page.keyboard,
            page.locator("#tip"),
            page.locator("#shown"),
        )
        start, plain = camera(page), stage(page)

        # Pointing names a plot and lights its land, and a click keeps that.
        x, y = map(int, spot(page, "tall mesa"))
        mouse.click(x, y + 8)
        assert tip.inner_text() == "tall mesa 6.0 GiB"
        mouse.move(5, 300)
        change = stage(page).sum(2) / plain.sum(2)
        assert np.median(change[y + 6 : y + 12, x - 20 : x - 8]) > 0.98
        assert (change < 0.7).mean() > 0.05
        assert page.locator("tr.lit bdi").inner_text() == "tall"

        # The panels lead to the land.
        page.evaluate("seen.blind = true")
        page.locator("tr", has_text="onerror").click()
        assert camera(page)[2] > 1.2 * start[2] and tip.inner_text() == HOSTILE
        page.locator("li", has_text=HEBREW).first.click()
        at_rest(page)
        finding = next(it for it in told(home, "--digest") if it["label"] == HEBREW)
        (wall,) = (land["wall"] for land in lands if land["when"] == shown.inner_text())
        assert finding["start"] <= wall <= finding["end"] and tip.inner_text() == HEBREW
        keys.press("Escape")
        keys.press("End")
        page.get_by_label("Reset the camera").click()
        assert camera(page) == pytest.approx(start) and tip.is_hidden()

        def redrawn_by(action):
            draws = page.evaluate("seen.draws")
            action()
            page.wait_for_function("draws => seen.draws > draws", arg=draws, polling=20)

        redrawn_by(lambda: page.set_viewport_size({"width": 620, "height": 300}))
        large, start = start, camera(page)
        assert start[2] < large[2] / 1.5

        def changed(*presses):
            for key in presses:
                keys.press(key)
            nonlocal start
            before, start = start, camera(page)
            return np.sign(np.round(start - before, 3)).astype(int).tolist()

        def drag(**button):
            mouse.move(150, 100)
            mouse.down(**button)
            mouse.move(140, 120)
            mouse.up(**button)

        drag()
        assert changed()[:2] == [1, 1]
        drag(button="right")
        assert changed() == [0, 0, 0, -1, 1]
        redrawn_by(lambda: mouse.wheel(0, -100))
        assert changed()[:3] == [0, 0, 1]
        changed("Home")
        for there, back in (("ArrowLeft ArrowUp", "d s"), ("a w", "ArrowRight ArrowDown")):
            assert changed(*there.split()) == [0, 0, 0, 1, 1]
            assert changed(*back.split()) == [0, 0, 0, -1, -1]
        yaw = start[0]
        assert changed("e", "PageUp", "+")[1:3] == [1, 1]
        assert start[0] == pytest.approx((yaw + 90) % 360)
        assert changed("Q", "PageDown", "-")[1:3] == [-1, -1] and start[0] == pytest.approx(yaw)
        for label, way in (("Zoom in", 1), ("Zoom out", -1)):
            page.get_by_label(label).click()
            assert changed()[2] == way
        assert changed("t") and start[1] == pytest.approx(90)
        assert changed("r", "l", "?") and start[1] == pytest.approx(30)
        assert page.locator("#help").is_visible() and page.locator("#labels").is_hidden()

        def when(*presses):
            changed(*presses)
            return [land["when"] for land in lands].index(shown.inner_text()) - len(lands)

        assert [when("[", "["), when("]")] == [-3, -2]
        page.locator("#slider").focus()
        assert [when("Home"), when("ArrowRight"), when("End")] == [-len(lands), 1 - len(lands), -1]
        keys.press("[")
        keys.press(" ")
        assert when() == -1

        page.wait_for_timeout(300)
        drawn = page.evaluate("[seen.frames, seen.draws]")
        page.wait_for_timeout(1000)
        assert page.evaluate("[seen.frames, seen.draws]") == drawn


def test_every_control_on_a_phone(home, browser):
    lands = data_of(home / "canyon.html")["lands"]
    with visit(browser, home / "canyon.html", **PHONE) as page:
        screen, shown = page.context.new_cdp_session(page), page.locator("#shown")

        def touch(*moments):
            kinds = ["touchStart", *["touchMove"] * (len(moments) - 1), "touchEnd"]
            for kind, fingers in zip(kinds, [*moments, ()], strict=True):
                points = [{"x": x, "y": y, "id": n} for n, (x, y) in enumerate(fingers)]
                screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
            return camera(page)

        start, last = camera(page), stage(page)
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        plates = [plate.bounding_box() for plate in page.locator("#labels .plate:visible").all()]
        assert plates and all(0 <= box["x"] <= 390 - box["width"] for box in plates)
        page.evaluate("seen.blind = true")
        page.touchscreen.tap(*spot(page, "tall mesa"))
        at_rest(page)
        assert page.locator("#tip").inner_text() == "tall mesa 6.0 GiB"
        page.touchscreen.tap(20, 100)

        track = page.locator("#track").bounding_box()
        y = track["y"] + 30
        touch([(track["x"] + track["width"], y)], [(200, y)], [(track["x"], y)])
        assert shown.inner_text() == lands[0]["when"]
        page.evaluate("seen.blind = false")
        page.keyboard.press("Escape")
        assert abs(stage(page) - last)[:330].mean() > 2
        page.evaluate("seen.blind = true")
        page.get_by_label("Play").tap()
        shown.filter(has_not_text=lands[0]["when"]).wait_for()
        page.get_by_label("Play").tap()
        at_rest(page)
        assert page.get_by_label("Play").get_attribute("aria-pressed") == "false"

        turned = touch([(200, 200)], [(170, 200)], [(140, 200)])
        assert (turned[0] - start[0]) % 360 > 10 and turned[1:3] == pytest.approx(start[1:3])
        pinched = touch([(170, 200), (230, 200)], [(140, 200), (260, 200)])
        assert pinched[:3] == pytest.approx([*turned[:2], 2 * turned[2]], rel=0.01)
        panned = touch([(140, 200), (260, 200)], [(140, 240), (260, 240)])
        assert panned[4] - pinched[4] == pytest.approx(40, abs=4)

        for link in (page.locator("#layers button"), page.locator("tbody tr:visible")):
            link.filter(has_text="client work").tap()
            at_rest(page)
            assert page.locator("#tip").inner_text() == "client work"
            assert page.locator("#stage").bounding_box()["y"] == 0
            page.keyboard.press("Escape")


def test_the_page_looks_like_the_windows_picture_from_home_and_from_behind(home, browser):
    relief = history.open(home / "isotop").canyon().scene().relief
    start = data_of(home / "canyon.html")["start"]
    with visit(browser, home / "canyon.html", **PHONE) as page:
        for presses in ("l", "ee"):
            for key in presses:
                page.keyboard.press(key)
            yaw, shown = camera(page)[0], stage(page)
            height = round(page.locator("#stage").bounding_box()["height"])
            errors = []
            for turn in (0, 15):
                photo = photograph(relief, Camera(**start | {"yaw": yaw + turn}), 390, height)
                land = (shown[:height] - photo.pixels[..., :3])[110:230, 90:300]
                # In squares of six pixels, as the two have different grain.
                errors.append(abs(land.reshape(20, 6, 35, 6, 3).mean((1, 3))).mean())
            assert errors[0] < min(10, errors[1] / 2)


def test_a_span_and_a_fitted_span_have_their_own_figures_and_lands(home, tmp_path):
    span, file = ["--since", "6h", "--until", "3h"], tmp_path / "span.html"
    report = told(home, "--report", *span)
    for fit in ([], ["--fit"]):
        assert main(["--open", str(home / "isotop"), *span, *fit, "--output", str(file)]) == 0
        amounts = re.findall(r'</th><td data-amount="([\d.]+)"', file.read_text())[:15]
        assert [*map(float, amounts)] == [row["cpu_seconds"] for row in report["plots"][:15]]
        walls = [land["wall"] for land in data_of(file)["lands"]]
        assert len(walls) > 3 and walls == sorted(set(walls))
        assert [walls[0], walls[-1]] == pytest.approx([report["since"], report["until"]], abs=1800)


def test_a_comparison_has_both_lands_and_leads_with_what_changed_most(home, tmp_path, browser):
    flags, file = ["--since", "6h", "--until", "3h", "--against", "10h"], tmp_path / "pair.html"
    assert main(["--open", str(home / "isotop"), *flags, "--output", str(file)]) == 0
    rows = told(home, "--report", *flags)["plots"][:15]
    with visit(browser, file, **PHONE) as page:
        assert [row[:3] for row in table(page)] == [
            [
                it["label"],
                it["cpu_seconds"],
                pytest.approx(it["cpu_seconds"] - it["before"]["cpu_seconds"], abs=1e-5),
            ]
            for it in rows
        ]
        assert rows[0]["label"] == HEBREW
        after = stage(page)
        page.keyboard.press("[")
        assert abs(stage(page) - after)[:330].mean() > 0.5
        assert page.locator("#shown").inner_text() == "before"


def test_a_run_has_its_own_page(isotop, tmp_path):
    work = "import time\nx = b'x' * (80 << 20)\nwhile time.process_time() < 1: pass"
    run = isotop("--output", "run.html", "--report", "--json", "--", sys.executable, "-c", work)
    assert run.returncode == 0, run.stderr
    report, text = json.loads(run.stdout), (tmp_path / "run.html").read_text()
    busiest = report["plots"][0]
    assert f'<td data-amount="{busiest["cpu_seconds"]}">' in text
    assert f'<td data-amount="{busiest["memory_bytes"]}">' in text
    assert f"status 0 after {report['command']['wall_seconds']:.2f} s" in text
    assert "process_time" not in text and len(data_of(tmp_path / "run.html")["lands"]) > 1


def test_a_program_saves_a_page_of_any_view(tmp_path, browser):
    machine, canyon, file = Machine(), Canyon(), tmp_path / "a.html"
    canyon.replay(machine.hours(1, {machine.start(TALL, 1): 1}), 0)
    pictures.save(canyon, file)
    assert '<td data-amount="3600.0">' in file.read_text()
    pictures.save(River(), file)
    with visit(browser, file, reduced_motion="no-preference", **PHONE) as page:
        assert stage(page)[300:400, 150:250].std() > 15
        yaw = camera(page)[0]
        page.evaluate("seen.blind = true")
        page.keyboard.press("[")
        page.keyboard.press("e")
        assert camera(page)[0] == pytest.approx((yaw + 90) % 360)


def test_a_saved_runs_title_obeys_hiding(isotop, tmp_path):
    shutil.copy(shutil.which("sleep"), tmp_path / "diary-keeper")
    (tmp_path / "rules.toml").write_text('[[plots]]\nmatch = "diary-keeper"\nhide = true\n')
    isotop("--export", "run.gz", "--", "./diary-keeper", "0.3")
    opening = "--config", "rules.toml", "--open", "run.gz"
    shown = isotop(*opening, "--report", "--output", "run.html")
    everything = shown.stdout + shown.stderr + (tmp_path / "run.html").read_text()
    assert "<title>a run of (hidden)" in everything
    assert "diary-keeper" not in everything


@pytest.mark.parametrize("size", [(667, 375), (360, 740), (1280, 720)])
def test_the_table_has_room_for_names_and_between_figures(home, browser, size):
    viewport = dict(zip(("width", "height"), size, strict=True))
    with visit(browser, home / "canyon.html", **PHONE | {"viewport": viewport}) as page:
        assert page.locator("tbody th").first.bounding_box()["width"] > 100
        assert page.evaluate(
            "[...document.querySelectorAll('aside, td')].every(e => e.scrollWidth <= e.clientWidth)"
        )
