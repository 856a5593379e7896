// Reads what lands.py packed.

/**
 * @typedef {[number, number, number]} Triple
 * @typedef {{width: number, steps: number, data: string}} PackedGrid
 * @typedef {{width: number, values: Float32Array}} Grid
 * @typedef {{text: string, x: number, y: number, colour: Triple, sunken: boolean}} Place
 * @typedef {{title: string, plot: number | null}} Region
 * @typedef {{yaw: number, pitch: number, zoom: number, target: Triple}} Camera
 *
 * @typedef {object} PackedLand
 * @property {number} wall
 * @property {string} when
 * @property {number} position On the timeline, from 0 to 1.
 * @property {Place[]} labels
 * @property {string[]} legend
 * @property {PackedGrid} heights
 * @property {PackedGrid} dip
 * @property {PackedGrid} strata A row each of red, green and blue.
 * @property {string} light
 * @property {string} cover
 * @property {Region[]} [regions]
 * @property {PackedGrid} [owners] For each cell, an index into the regions.
 *
 * @typedef {object} Data
 * @property {PackedLand[]} lands In order of time.
 * @property {{label: string, cell: [number, number] | null}[]} plots
 * @property {Camera} start
 * @property {{pitch: [number, number], zoom: [number, number]}} limits
 * @property {{picture: string, camera: Camera}} photo
 * @property {number[]} sun
 * @property {Triple[]} faces
 * @property {string} joints
 * @property {string} grain
 * @property {string[]} readings
 * @property {{vert: string, frag: string}} shaders
 *
 * @typedef {Awaited<ReturnType<typeof unpackLand>>} Land
 */

/** @param {string} id */
export function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} base64 */
function blobOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Blob([bytes]);
}

/** @param {string} base64 */
export function unpackPicture(base64) {
  return createImageBitmap(blobOf(base64));
}

/** @param {PackedGrid} packed @returns {Promise<Grid>} */
async function unpackGrid({ width, steps, data }) {
  const inflated = blobOf(data).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(inflated).arrayBuffer());
  const values = new Float32Array(bytes.length / 2);
  for (let at = 0, rise = 0; at < values.length; at++) {
    const folded = bytes[at] | (bytes[values.length + at] << 8);
    rise = (at % width ? rise : 0) + ((folded >> 1) ^ -(folded & 1));
    values[at] = rise / steps + (at < width ? 0 : values[at - width]);
  }
  return { width, values };
}

/** @param {PackedLand} packed */
export async function unpackLand(packed) {
  const [heights, dip, strata, light, cover, owners] = await Promise.all([
    unpackGrid(packed.heights),
    unpackGrid(packed.dip),
    unpackGrid(packed.strata),
    unpackPicture(packed.light),
    unpackPicture(packed.cover),
    packed.owners && unpackGrid(packed.owners),
  ]);
  return { ...packed, heights, dip, strata, light, cover, owners, regions: packed.regions ?? [] };
}
