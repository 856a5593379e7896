// What is being shown, and how each control changes that. A frame is drawn only after a change.
import { Projection, SPAN, along, between, clamp } from "./camera.js";
import { listen } from "./gestures.js";
import { heightAt, pick, regionAt, territory } from "./ground.js";
import { Labels } from "./labels.js";
import { Painter } from "./painter.js";
import { linkPanels, makeSortable, markPlot, tellReadings } from "./panels.js";
import { element, unpackLand, unpackPicture } from "./unpack.js";

/** @import { Camera, Data, Land } from "./unpack.js" */
/** @typedef {{plot: number | null, title: string, at: number[] | null}} Subject */

const GLIDE_MS = matchMedia("(prefers-reduced-motion)").matches ? 0 : 450;
const MS_A_LAND = 600;
/** A moving picture is drawn roughly once a frame has taken this long, and in full after a rest. */
const [SLOW_MS, REST_MS] = [100, 200];

class Viewer {
  /** @param {Data} data @param {Land} last @param {Painter} painter */
  constructor(data, last, painter) {
    this.data = data;
    this.painter = painter;
    this.labels = new Labels(element("labels"));
    this.slider = /** @type {HTMLInputElement | null} */ (document.querySelector("#slider"));
    /** Only the last is unpacked until history is first asked for. */
    this.lands = [last];
    /** An index into the lands. Between two, they are blended. */
    this.time = 0;
    this.camera = data.start;
    /** @type {{from: Camera, to: Camera, start: number} | null} */
    this.glide = null;
    /** The clock's reading at which playing would have been at the first land. @type {number | null} */
    this.playedFrom = null;
    /** @type {Subject | null} */
    this.pointed = null;
    /** @type {Subject | null} */
    this.chosen = null;
    /** @type {{land?: Land, plot?: number | null, spotlight: ReturnType<typeof territory> | null}} */
    this.lit = { spotlight: null };
    /** @type {Promise<void> | null} */
    this.unpacked = null;
    this.changed = this.drawing = this.slow = this.moving = false;
    this.resting = 0;
  }

  get land() {
    return this.lands[Math.round(this.time)];
  }

  get view() {
    return new Projection(this.camera, element("stage").getBoundingClientRect());
  }

  /** @param {boolean} [moving] Whether more changes are likely to follow at once. */
  redraw(moving = false) {
    this.moving ||= moving;
    this.changed = true;
    if (!this.drawing) this.drawUntilUnchanged();
  }

  async drawUntilUnchanged() {
    clearTimeout(this.resting);
    [this.drawing, element("land").ariaBusy] = [true, "true"];
    let [moving, previous] = [false, Promise.resolve()];
    while (this.changed) {
      await new Promise(requestAnimationFrame);
      const now = performance.now();
      this.changed = this.advance(now);
      [moving, this.moving] = [this.changed || this.moving, false];
      // The first frame also loads everything, and a rough one says nothing of a full one.
      const timed = this.lit.land && !(moving && this.slow);
      this.paint(moving);
      const drawn = this.painter.finished().then(() => {
        if (timed) this.slow = performance.now() - now > SLOW_MS;
      });
      // Frames must not queue up, but a quick device may be one ahead.
      await (moving && !this.slow ? previous : drawn);
      previous = drawn;
    }
    const unpacking = Boolean(this.unpacked) && this.lands.length < this.data.lands.length;
    [this.drawing, element("land").ariaBusy] = [false, String(moving || unpacking)];
    if (moving) this.resting = setTimeout(() => this.redraw(), REST_MS);
  }

  /** Go on with a glide and with playing, and say whether either goes on. @param {number} now */
  advance(now) {
    if (this.glide) {
      const share = GLIDE_MS ? Math.min((now - this.glide.start) / GLIDE_MS, 1) : 1;
      this.camera = between(this.glide.from, this.glide.to, share * share * (3 - 2 * share));
      if (share === 1) this.glide = null;
    }
    if (this.playedFrom !== null) {
      this.time = Math.min((now - this.playedFrom) / MS_A_LAND, this.lands.length - 1);
      if (this.time === this.lands.length - 1) this.playedFrom = null;
    }
    return Boolean(this.glide) || this.playedFrom !== null;
  }

  /** @param {boolean} moving */
  paint(moving) {
    const { land, view, lands, time } = this;
    const subject = this.pointed?.plot != null || !this.chosen ? this.pointed : this.chosen;
    const plot = subject?.plot ?? null;
    if (land !== this.lit.land) {
      this.labels.show(land.labels);
      const phrases = land.legend.map((textContent) => Object.assign(document.createElement("span"), { textContent }));
      element("legend").replaceChildren(...phrases);
    }
    if (land !== this.lit.land || plot !== this.lit.plot) {
      this.lit = { land, plot, spotlight: plot === null ? null : this.territory(land, plot) };
      markPlot(plot);
    }
    const [from, next, blend] = [lands[Math.floor(time)], lands[Math.ceil(time)], time % 1];
    const box = element("land").getBoundingClientRect();
    this.painter.draw({ view, box, land: from, next, blend, spotlight: this.lit.spotlight, rough: moving && this.slow });

    document.body.classList.toggle("close", this.camera.zoom > 1.2);
    const panels = [...document.querySelectorAll("header > *, nav, #foot p")].map(textBox);
    this.labels.place(land, view, panels, moving);
    this.tell(this.pointed ?? this.chosen);
    if (this.slider) {
      this.slider.valueAsNumber = from.position + (next.position - from.position) * blend;
      element("shown").textContent = this.slider.ariaValueText = land.when;
      element("play").ariaPressed = String(this.playedFrom !== null);
    }
  }

  /** Name it beside the pointer, or else at the foot of the stage. @param {Subject | null} subject */
  tell(subject) {
    const [tip, stage] = [element("tip"), element("stage").getBoundingClientRect()];
    tip.hidden = !subject;
    if (!subject) return;
    if (tip.textContent !== subject.title) tip.textContent = subject.title;
    const [spare, room] = [stage.width - tip.offsetWidth, stage.height - tip.offsetHeight];
    const [x, y] = subject.at ? [subject.at[0] - stage.x + 14, subject.at[1] - stage.y + 16] : [spare / 2, room - 10];
    tip.style.translate = `${Math.round(clamp(x, 0, spare))}px ${Math.round(clamp(y, 0, room))}px`;
  }

  /** @param {Land} land @param {number} plot */
  territory(land, plot) {
    return territory(land, plot, this.data.plots[plot].cell);
  }

  /** @param {Partial<Camera>} changes @param {boolean} [gliding] */
  move(changes, gliding = false) {
    const { yaw, pitch, zoom, target } = { ...(gliding && this.glide ? this.glide.to : this.camera), ...changes };
    const { limits } = this.data;
    /** @type {Camera} */
    const to = {
      yaw,
      pitch: clamp(pitch, ...limits.pitch),
      zoom: clamp(zoom, ...limits.zoom),
      target: [clamp(target[0], -40, SPAN + 40), clamp(target[1], -40, SPAN + 40), target[2]],
    };
    this.glide = gliding ? { from: this.camera, to, start: performance.now() } : null;
    if (!gliding) this.camera = to;
    this.redraw(!gliding);
  }

  /** @param {number} across @param {number} down */
  turn(across, down) {
    this.move({ yaw: this.camera.yaw - 0.35 * across, pitch: this.camera.pitch + 0.25 * down });
  }

  /** @param {number} across @param {number} down */
  pan(across, down) {
    const [{ view }, { target }] = [this, this.camera];
    const [x, y] = view.toScreen(target);
    this.move({ target: view.toWorld(x - across, y - down, target[2]) });
  }

  /** The land at a pixel stays there. @param {number} factor @param {number} x @param {number} y */
  zoom(factor, x, y) {
    const { target, zoom } = this.camera;
    const closer = clamp(zoom * factor, ...this.data.limits.zoom);
    const way = along(this.view.toWorld(x, y, target[2]), target, -1);
    this.move({ zoom: closer, target: along(target, way, 1 - zoom / closer) });
  }

  /** @param {number[] | null} at @returns {Subject | null} */
  subjectAt(at) {
    const region = at && regionAt(this.land, pick(this.land, this.view, at[0], at[1]));
    return region && { plot: region.plot, title: region.title, at };
  }

  /** @param {number[] | null} at */
  point(at) {
    const before = this.pointed?.plot ?? null;
    this.pointed = this.subjectAt(at);
    if ((this.pointed?.plot ?? null) !== before) this.redraw();
    else this.tell(this.pointed ?? this.chosen);
  }

  /** @param {number[]} at */
  choose(at) {
    const subject = this.subjectAt(at);
    this.chosen = subject && { ...subject, at: null };
    this.redraw();
  }

  /** @param {number | null} plot */
  preview(plot) {
    if (plot === null && !this.pointed) return;
    this.pointed = plot === null ? null : { plot, title: this.data.plots[plot].label, at: null };
    this.redraw();
  }

  /** Light a plot and fly there, at a time or else when it last had land. @param {number | null} plot @param {number | null} wall */
  async go(plot, wall) {
    /** @param {{regions?: {plot: number | null}[]}} land */
    const has = (land) => Boolean(land.regions?.some((region) => region.plot === plot));
    const { lands } = this.data;
    if (wall !== null) await this.travel(() => lands.filter((land) => land.wall < wall).length);
    else if (!has(this.land) && lands.some(has)) await this.travel(() => lands.findLastIndex(has));
    this.pointed = null;
    this.chosen = plot === null ? null : { plot, title: this.data.plots[plot].label, at: null };
    const { middle, cells } = plot === null ? { middle: null, cells: 0 } : this.territory(this.land, plot);
    if (!middle) return this.redraw();
    const [x, y] = middle;
    this.move({ target: [x, y, heightAt(this.land, x, y)], zoom: clamp(120 / Math.sqrt(cells), 1.3, 2.6) }, true);
  }

  /** @param {() => number} time @param {boolean} [moving] */
  async travel(time, moving = false) {
    element("land").ariaBusy = "true";
    this.unpacked ??= Promise.all(this.data.lands.slice(0, -1).map(unpackLand)).then((earlier) => {
      this.lands.unshift(...earlier);
      this.time = earlier.length;
    });
    await this.unpacked;
    [this.time, this.playedFrom] = [clamp(time(), 0, this.lands.length - 1), null];
    // A title may give an amount, which was that of another time.
    const plot = this.chosen?.plot ?? null;
    [this.pointed, this.chosen] = [null, plot === null ? null : { plot, title: this.data.plots[plot].label, at: null }];
    this.redraw(moving);
  }

  /** The time at a position on the timeline. @param {number} position */
  timeAt(position) {
    const { lands } = this.data;
    const after = lands.findIndex((land) => land.position > position);
    if (after <= 0) return after ? lands.length - 1 : 0;
    return after - (lands[after].position - position) / (lands[after].position - lands[after - 1].position);
  }

  async play() {
    const playing = this.playedFrom !== null;
    await this.travel(() => (playing || this.time < this.lands.length - 1 ? Math.round(this.time) : 0));
    if (!playing) this.playedFrom = performance.now() - this.time * MS_A_LAND;
  }

  /** @param {string} action */
  act(action) {
    const { yaw, pitch, zoom } = this.glide?.to ?? this.camera;
    const [{ start }, step] = [this.data, element("stage").offsetHeight / 12];
    /** @param {HTMLElement} part */
    const toggle = (part) => (part.hidden = !part.hidden);
    /** @type {Record<string, () => unknown>} */
    const actions = {
      left: () => this.pan(step, 0),
      right: () => this.pan(-step, 0),
      up: () => this.pan(0, step),
      down: () => this.pan(0, -step),
      "zoom in": () => this.move({ zoom: zoom * 1.4 }, true),
      "zoom out": () => this.move({ zoom: zoom / 1.4 }, true),
      "turn left": () => this.move({ yaw: yaw - 90 }, true),
      "turn right": () => this.move({ yaw: yaw + 90 }, true),
      "tilt up": () => this.move({ pitch: pitch + 10 }, true),
      "tilt down": () => this.move({ pitch: pitch - 10 }, true),
      "top-down": () => this.move({ pitch: pitch === 90 ? start.pitch : 90 }, true),
      reset: () => this.move({ ...start, yaw: start.yaw + 360 * Math.round((yaw - start.yaw) / 360) }, true),
      earlier: () => this.travel(() => Math.ceil(this.time) - 1),
      later: () => this.travel(() => Math.floor(this.time) + 1),
      first: () => this.travel(() => 0),
      now: () => this.travel(() => Infinity),
      play: () => this.play(),
      labels: () => [toggle(element("labels")), this.redraw()],
      help: () => toggle(element("help")),
      close: () => {
        [this.chosen, this.pointed, element("help").hidden] = [null, null, true];
        this.redraw();
      },
    };
    actions[action]();
  }
}

/** The box round an element's contents, which may be narrower than its own. @param {Element} part */
function textBox(part) {
  const range = new Range();
  range.selectNodeContents(part);
  return range.getBoundingClientRect();
}

async function begin() {
  document.body.classList.add("scripted");
  document.querySelectorAll("table").forEach(makeSortable);
  // The still is shown first, as making a context can take a while.
  await new Promise((shown) => requestAnimationFrame(() => setTimeout(shown)));
  const canvas = /** @type {HTMLCanvasElement} */ (element("land"));
  const gl = canvas.getContext("webgl2");
  if (!gl) return;
  /** @type {Data} */
  const data = JSON.parse(element("data").textContent ?? "");
  const [last, pictures] = await Promise.all([
    unpackLand(data.lands[data.lands.length - 1]),
    Promise.all([data.photo.picture, data.joints, data.grain].map(unpackPicture)),
  ]);
  const viewer = new Viewer(data, last, new Painter(gl, data, pictures, last));
  listen(canvas, viewer);
  linkPanels((plot, wall) => viewer.go(plot, wall), (plot) => viewer.preview(plot));
  const { slider } = viewer;
  if (slider) {
    if (data.readings.length) tellReadings(element("track"), element("reading"), data.readings);
    element("play").addEventListener("click", () => viewer.play());
    slider.addEventListener("input", () => {
      const time = viewer.timeAt(slider.valueAsNumber);
      viewer.travel(() => time, true);
    });
    // A blend of two lands never was, so the slider comes to rest on one.
    slider.addEventListener("change", () => viewer.travel(() => Math.round(viewer.time)));
  }
  // A phone takes a hidden page's context away. The still stands in until it is given back.
  canvas.addEventListener("webglcontextlost", (event) => {
    event.preventDefault();
    document.body.classList.remove("drawn");
  });
  canvas.addEventListener("webglcontextrestored", () => {
    viewer.painter = new Painter(gl, data, pictures, last);
    document.body.classList.add("drawn");
    viewer.redraw();
  });
  addEventListener("resize", () => viewer.redraw(true));
  document.body.classList.add("drawn");
  viewer.redraw();
}

begin();
