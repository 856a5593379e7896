// Questions about one land: its height, what is under a pixel, and which part is a plot's.
import { SPAN, along, clamp } from "./camera.js";

/** @import { Projection } from "./camera.js" */
/** @import { Land, Triple } from "./unpack.js" */

const SIZE = SPAN + 1;
const [BOTTOM, TOP] = [-16, 80];
/** Even a plot that has shaped no land has this much round its place. */
const LEAST_CELLS = 7;

/** @param {Land} land @param {number} x @param {number} y */
export function heightAt({ heights }, x, y) {
  const [column, row] = [x, y].map((cell) => (clamp(cell, 0, SPAN) * (heights.width - 1)) / SPAN);
  return heights.values[Math.round(row) * heights.width + Math.round(column)];
}

/** @param {Triple} point */
function overBlock([x, y]) {
  return x >= 0 && x <= SPAN && y >= 0 && y <= SPAN;
}

/** Where a ray first meets the block. @param {Land} land @param {Triple} start @param {Triple} way @param {number} step */
function firstHit(land, start, way, step) {
  for (let point = start; point[2] >= BOTTOM && point[2] <= TOP + 1; point = along(point, way, step)) {
    if (overBlock(point) && point[2] <= heightAt(land, point[0], point[1])) return point;
  }
  return null;
}

/** @param {Land} land @param {Projection} view @param {number} x @param {number} y */
export function pick(land, view, x, y, step = 0.25) {
  return firstHit(land, view.toWorld(x, y, TOP), view.eye, -step);
}

/** @param {Land} land @param {Projection} view @param {Triple} point */
export function inSight(land, view, [x, y, z]) {
  return !firstHit(land, [x, y, z + 1.5], view.eye, 0.7);
}

/** Nothing is named on the block's sides. @param {Land} land @param {Triple | null} point */
export function regionAt(land, point) {
  if (!point || !land.owners || Math.min(point[0], point[1], SPAN - point[0], SPAN - point[1]) < 0.25) return null;
  const region = land.regions[land.owners.values[Math.round(point[1]) * SIZE + Math.round(point[0])]];
  return region.title ? region : null;
}

/**
 * A plot's land: a byte of light for each cell, how many cells it has, and their middle.
 * @param {Land} land @param {number} plot @param {[number, number] | null} cell
 */
export function territory(land, plot, cell) {
  const owners = land.owners?.values ?? [];
  const area = new Uint8Array(SIZE * SIZE);
  const mask = new Uint8ClampedArray(SIZE * SIZE);
  let [cells, east, south] = [0, 0, 0];
  for (let at = 0; at < owners.length; at++) {
    const [x, y] = [at % SIZE, Math.floor(at / SIZE)];
    const near = cell && (x - cell[0]) ** 2 + (y - cell[1]) ** 2 <= LEAST_CELLS ** 2;
    if (!near && land.regions[owners[at]].plot !== plot) continue;
    [area[at], cells, east, south] = [1, cells + 1, east + x, south + y];
  }
  // Each lit cell sheds light on those round it, which softens the edge.
  area.forEach((lit, at) => {
    if (!lit) return;
    const [x, y] = [at % SIZE, Math.floor(at / SIZE)];
    for (let row = Math.max(y - 2, 0); row <= Math.min(y + 2, SPAN); row++) {
      for (let column = Math.max(x - 2, 0); column <= Math.min(x + 2, SPAN); column++) {
        mask[row * SIZE + column] += 18;
      }
    }
  });
  return { mask, cells, middle: cells ? [east / cells, south / cells] : null };
}
