// The window's orthographic camera. Positions are in cells: x east, y south and z up.

/** @import { Camera, Triple } from "./unpack.js" */
/** @typedef {{x: number, y: number, width: number, height: number}} Box */

export const SPAN = 255;
/** Nothing is further than this from the origin, along any line of sight. */
export const DEPTH = 512;

/** @param {number} value @param {number} low @param {number} high */
export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

/** @param {Triple} one @param {Triple} other */
export function dot(one, other) {
  return one[0] * other[0] + one[1] * other[1] + one[2] * other[2];
}

/** @param {Triple} start @param {Triple} way @param {number} far @returns {Triple} */
export function along(start, way, far) {
  return [start[0] + way[0] * far, start[1] + way[1] * far, start[2] + way[2] * far];
}

/** @param {Camera} from @param {Camera} to @param {number} share @returns {Camera} */
export function between(from, to, share) {
  const way = along(to.target, from.target, -1);
  return {
    yaw: from.yaw + (to.yaw - from.yaw) * share,
    pitch: from.pitch + (to.pitch - from.pitch) * share,
    zoom: from.zoom * (to.zoom / from.zoom) ** share,
    target: along(from.target, way, share),
  };
}

export class Projection {
  /** At zoom 1, the block fits the box. @param {Camera} camera @param {Box} box */
  constructor(camera, box) {
    const [yaw, pitch] = [camera.yaw, camera.pitch].map((degrees) => (degrees * Math.PI) / 180);
    const [sin, cos, rise, run] = [Math.sin(yaw), Math.cos(yaw), Math.sin(pitch), Math.cos(pitch)];
    const diagonal = SPAN * Math.SQRT2;
    const fit = Math.min(box.width / (diagonal * 1.04), box.height / (diagonal * rise + 72 * run));
    this.camera = camera;
    /** Pixels to a cell. */
    this.scale = camera.zoom * fit;
    /** @type {Triple} */
    this.right = [cos, -sin, 0];
    /** @type {Triple} */
    this.down = [sin * rise, cos * rise, -run];
    /** Towards the viewer. @type {Triple} */
    this.eye = [sin * run, cos * run, rise];
    this.left = box.x + box.width / 2 - dot(camera.target, this.right) * this.scale;
    this.top = box.y + box.height / 2 - dot(camera.target, this.down) * this.scale;
  }

  /** @param {Triple} point */
  toScreen(point) {
    const { left, top, right, down, scale } = this;
    return [left + dot(point, right) * scale, top + dot(point, down) * scale];
  }

  /** The point at a height that lands on a pixel. @param {number} x @param {number} y @param {number} z */
  toWorld(x, y, z) {
    const across = along([0, 0, 0], this.right, (x - this.left) / this.scale);
    const point = along(across, this.down, (y - this.top) / this.scale);
    return along(point, this.eye, (z - point[2]) / this.eye[2]);
  }

  /** The matrix for a canvas that covers a box. @param {Box} box */
  toClip({ x, y, width, height }) {
    const [wide, tall] = [2 / width, -2 / height];
    const columns = [0, 1, 2].flatMap((axis) => [
      this.right[axis] * this.scale * wide,
      this.down[axis] * this.scale * tall,
      -this.eye[axis] / DEPTH,
      0,
    ]);
    return [...columns, (this.left - x) * wide - 1, (this.top - y) * tall + 1, 0, 1];
  }

  /** How much haze each of x, y and 1 adds. */
  haze() {
    const { zoom, target } = this.camera;
    const depth = 260 / Math.max(zoom, 1) ** 0.6;
    const [east, south] = [this.eye[0], this.eye[1]].map((part) => (-0.3 * part) / depth);
    return [east, south, -east * target[0] - south * target[1] - 0.045 * this.down[2]];
  }
}
