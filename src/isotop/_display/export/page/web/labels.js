// The landmarks' labels, on leader lines. They never overlap or leave the stage.
import { clamp } from "./camera.js";
import { heightAt, inSight, pick } from "./ground.js";

/** @import { Box, Projection } from "./camera.js" */
/** @import { Land, Place, Triple } from "./unpack.js" */

/** Where a plate may go: lines above its spot, and how far along it the leader meets it. */
const POSITIONS = [1.5, 3, 4.5, 6, 7.5, 9, 10.5, 12, 13.5]
  .flatMap((rise) => [rise, -rise])
  .flatMap((rise) => [0.5, 0, 1].map((share) => ({ rise, share })));
/** What hiding the land costs, in lines of leader, and what each cell of its relief adds. */
const [OVER_LAND, OVER_RELIEF] = [8, 0.7];
/** Cells from the floor of a gorge to its rim, at most. */
const DEEPEST = 28;

/** @param {Box} one @param {Box} other */
function overlap(one, other) {
  const across = one.x < other.x + other.width + 3 && other.x < one.x + one.width + 3;
  return across && one.y < other.y + other.height + 3 && other.y < one.y + one.height + 3;
}

/** A sunken place is marked where the eye meets its near rim. @param {Place} place @param {Land} land @param {Projection} view */
function spotOf({ x, y, sunken }, land, view) {
  for (let rise = 0; rise <= (sunken ? DEEPEST : 0); rise++) {
    /** @type {Triple} */
    const point = [x, y, heightAt(land, x, y) + rise];
    if (inSight(land, view, point)) return view.toScreen(point).map(Math.round);
  }
  return null;
}

/** Plates go in the sky, or else on plain ground. @param {Box} box @param {Land} land @param {Projection} view */
function hiding({ x, y, width, height }, land, view) {
  const hits = [0, 1, 2, 3].map((third) => pick(land, view, x + (third * width) / 3, y + height / 2, 2));
  const levels = hits.flatMap((hit) => (hit && hit[2] > heightAt(land, hit[0], hit[1]) - 4 ? [hit[2]] : []));
  if (!levels.length) return 0;
  return OVER_LAND + OVER_RELIEF * Math.min(Math.max(...levels) - Math.min(...levels), 10);
}

export class Labels {
  /** @param {HTMLElement} holder */
  constructor(holder) {
    this.holder = holder;
    /** @type {{place: Place, parts: HTMLElement[], position?: (typeof POSITIONS)[0]}[]} */
    this.marks = [];
  }

  /** @param {Place[]} places */
  show(places) {
    this.marks = places.map((place) => {
      const parts = ["stem", "spot", "plate"].map((className) => Object.assign(document.createElement("div"), { className }));
      parts[1].style.background = `rgb(${place.colour})`;
      parts[2].textContent = place.text;
      return { place, parts };
    });
    this.holder.replaceChildren(...this.marks.flatMap((mark) => mark.parts));
  }

  /**
   * While the camera is `moving`, each keeps its position for as long as that is free.
   * @param {Land} land @param {Projection} view @param {Box[]} panels @param {boolean} moving
   */
  place(land, view, panels, moving) {
    const stage = this.holder.getBoundingClientRect();
    const spots = this.marks.map(({ place }) => spotOf(place, land, view));
    const dots = spots.map((spot) => spot && { x: spot[0] - 4, y: spot[1] - 4, width: 9, height: 9 });
    const taken = [...panels];
    this.marks.forEach((mark, index) => {
      const [spot, dot, [stem, point, plate]] = [spots[index], dots[index], mark.parts];
      for (const part of mark.parts) part.style.visibility = "hidden";
      if (!spot || !dot || !overlap(dot, stage)) return;
      const [[x, y], width, height] = [spot, plate.offsetWidth, plate.offsetHeight];
      const others = dots.filter((other) => other !== null).filter((other) => !overlap(other, dot));
      let best = null;
      for (const position of moving && mark.position ? [mark.position, ...POSITIONS] : POSITIONS) {
        const end = Math.round(y - position.rise * height * 0.85);
        const left = Math.round(clamp(x - 8 - position.share * (width - 16), stage.x + 4, stage.right - width - 4));
        const box = { x: left, y: position.rise > 0 ? end - height : end, width, height };
        const line = { x, y: Math.min(y, end), width: 1, height: Math.abs(y - end) };
        let cost = Math.abs(position.rise) + Math.abs(position.share - 0.5);
        if (box.y < stage.y || box.y + height > stage.bottom || (best && cost >= best.cost)) continue;
        if ([...taken, ...others].some((other) => overlap(other, box) || overlap(other, line))) continue;
        cost = moving && position === mark.position ? 0 : cost + hiding(box, land, view);
        if (!best || cost < best.cost) best = { cost, position, box, line };
      }
      if (!best) return;
      mark.position = best.position;
      taken.push(best.box, best.line);
      stem.style.height = `${best.line.height}px`;
      for (const [part, at] of /** @type {const} */ ([[stem, best.line], [point, { x, y }], [plate, best.box]])) {
        Object.assign(part.style, { visibility: "", translate: `${at.x - stage.x}px ${at.y - stage.y}px` });
      }
    });
  }
}
