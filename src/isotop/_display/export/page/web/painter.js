// Draws the block with WebGL2.
import { DEPTH, Projection, SPAN, clamp, dot } from "./camera.js";

/** @import { Box } from "./camera.js" */
/** @import { Data, Grid, Land } from "./unpack.js" */
/**
 * @typedef {object} Frame
 * @property {Projection} view
 * @property {Box} box What the canvas covers.
 * @property {Land} land
 * @property {Land} next
 * @property {number} blend How far the land has turned into the next.
 * @property {{mask: Uint8ClampedArray} | null} spotlight
 * @property {boolean} rough Whether to draw fewer pixels and triangles.
 */

const SAMPLERS = "heights light cover nextHeights nextLight nextCover dip strata joints grain spot photo depths".split(" ");
const MOST_PIXELS = 6e6;

export class Painter {
  /**
   * @param {WebGL2RenderingContext} gl @param {Data} data @param {ImageBitmap[]} pictures
   * @param {Land} photographed
   */
  constructor(gl, data, [photo, joints, grain], photographed) {
    this.gl = gl;
    this.program = gl.createProgram();
    for (const [kind, source] of /** @type {const} */ ([
      [gl.VERTEX_SHADER, data.shaders.vert],
      [gl.FRAGMENT_SHADER, data.shaders.frag],
    ])) {
      const shader = /** @type {WebGLShader} */ (gl.createShader(kind));
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(this.program, shader);
    }
    gl.linkProgram(this.program);
    if (!gl.getProgramParameter(this.program, gl.LINK_STATUS)) throw Error(gl.getProgramInfoLog(this.program) ?? "");
    gl.useProgram(this.program);
    gl.enable(gl.DEPTH_TEST);
    gl.pixelStorei(gl.UNPACK_ALIGNMENT, 1);
    SAMPLERS.forEach((name, unit) => gl.uniform1i(this.uniform(name), unit));
    gl.uniform3fv(this.uniform("faces"), data.faces.flat());
    gl.uniform2fv(this.uniform("sun"), data.sun);

    /** @type {Map<object, WebGLTexture>} */
    this.textures = new Map();
    this.spot = this.texture("spot", gl.LINEAR);
    this.light(new Uint8ClampedArray((SPAN + 1) ** 2));
    for (const [name, tile] of Object.entries({ joints, grain })) {
      this.picture(name, tile);
      for (const axis of [gl.TEXTURE_WRAP_S, gl.TEXTURE_WRAP_T]) gl.texParameteri(gl.TEXTURE_2D, axis, gl.REPEAT);
    }
    this.picture("photo", photo);
    this.photographed = photographed;
    this.photoBox = { x: 0, y: 0, width: photo.width, height: photo.height };
    this.photoView = new Projection(data.photo.camera, this.photoBox);
    gl.uniformMatrix4fv(this.uniform("toPhoto"), false, this.photoView.toClip(this.photoBox));
    this.hasDepths = false;
  }

  /** @param {Frame} frame */
  draw({ view, box, land, next, blend, spotlight, rough }) {
    const { gl } = this;
    const ratio = rough ? 0.5 : Math.min(devicePixelRatio, Math.sqrt(MOST_PIXELS / (box.width * box.height)));
    const [width, height] = [box.width, box.height].map((side) => Math.max(Math.round(side * ratio), 1));
    if (gl.canvas.width !== width || gl.canvas.height !== height) Object.assign(gl.canvas, { width, height });

    // The photo fades as the camera turns from it, or comes closer than it has pixels for.
    const turned = Math.acos(Math.min(dot(view.eye, this.photoView.eye), 1));
    const enlarged = view.scale / this.photoView.scale;
    const draped = land === this.photographed ? clamp(2.5 - 4 * turned, 0, 1) * clamp(2.6 - enlarged, 0, 1) : 0;
    if (draped && turned > 0.001 && !this.hasDepths) this.findDepths();
    gl.uniform1f(this.uniform("draped"), draped);
    gl.uniform1f(this.uniform("strictness"), turned > 0.001 ? Math.min(4 * turned, 0.7) * 2 * DEPTH : 0);

    this.bind(land, next);
    gl.uniform1i(this.uniform("rough"), Number(rough));
    if (spotlight && spotlight.mask !== this.mask) this.light(spotlight.mask);
    gl.uniform1i(this.uniform("spotlit"), spotlight ? 1 : 0);
    gl.uniform1f(this.uniform("blend"), blend);
    gl.uniform1f(this.uniform("pixel"), 1 / (view.scale * ratio));
    gl.uniform3fv(this.uniform("haze"), view.haze());
    gl.uniform3fv(this.uniform("eye"), view.eye);
    gl.viewport(0, 0, width, height);
    // A triangle of under two pixels adds nothing.
    const halves = rough ? 1 : Math.ceil(view.scale * ratio * 0.7);
    const detail = halves === 1 ? 0.5 : Math.min(Math.ceil(halves / 2), (land.heights.width - 1) / SPAN);
    this.block(view.toClip(box), Math.round(SPAN * detail));
  }

  /** It settles once all that has been asked for is drawn. */
  async finished() {
    const { gl } = this;
    const fence = gl.fenceSync(gl.SYNC_GPU_COMMANDS_COMPLETE, 0);
    gl.flush();
    while (fence && gl.getSyncParameter(fence, gl.SYNC_STATUS) === gl.UNSIGNALED) {
      await new Promise((later) => setTimeout(later, 8));
    }
    gl.deleteSync(fence);
  }

  /** @param {number[]} toClip @param {number} last Squares along a side. */
  block(toClip, last) {
    const { gl } = this;
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.uniformMatrix4fv(this.uniform("toClip"), false, toClip);
    gl.uniform1i(this.uniform("last"), last);
    for (const sides of [0, 1]) {
      gl.uniform1i(this.uniform("sides"), sides);
      gl.drawArraysInstanced(gl.TRIANGLE_STRIP, 0, 2 * last + 2, sides ? 4 : last);
    }
  }

  /** What the photo's camera saw, so that it is not draped over land that was hidden from it. */
  findDepths() {
    const { gl, photoBox } = this;
    const [width, height] = [photoBox.width >> 1, photoBox.height >> 1];
    const depths = this.texture("depths", gl.NEAREST);
    gl.texStorage2D(gl.TEXTURE_2D, 1, gl.DEPTH_COMPONENT24, width, height);
    gl.bindTexture(gl.TEXTURE_2D, this.spot); // a texture may not be bound while it is drawn into
    gl.bindFramebuffer(gl.FRAMEBUFFER, gl.createFramebuffer());
    gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.DEPTH_ATTACHMENT, gl.TEXTURE_2D, depths, 0);
    this.bind(this.photographed, this.photographed);
    gl.viewport(0, 0, width, height);
    gl.uniform1i(this.uniform("depthOnly"), 1);
    this.block(this.photoView.toClip(photoBox), SPAN);
    gl.uniform1i(this.uniform("depthOnly"), 0);
    gl.bindFramebuffer(gl.FRAMEBUFFER, null);
    this.use("depths", depths);
    this.hasDepths = true;
  }

  /** @param {Land} land @param {Land} next */
  bind(land, next) {
    const { gl } = this;
    this.grid("heights", land.heights);
    this.grid("nextHeights", next.heights);
    this.grid("dip", land.dip);
    this.picture("light", land.light);
    this.picture("cover", land.cover);
    this.picture("nextLight", next.light);
    this.picture("nextCover", next.cover);
    this.once("strata", land.strata, gl.LINEAR_MIPMAP_LINEAR, () => {
      const { width, values } = land.strata;
      const pixels = Uint8Array.from({ length: 3 * width }, (_, at) => values[(at % 3) * width + Math.floor(at / 3)]);
      gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGB8, width, 1, 0, gl.RGB, gl.UNSIGNED_BYTE, pixels);
      gl.generateMipmap(gl.TEXTURE_2D);
    });
  }

  /** @param {Uint8ClampedArray} mask */
  light(mask) {
    const { gl } = this;
    this.mask = mask;
    this.use("spot", this.spot);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.R8, SPAN + 1, SPAN + 1, 0, gl.RED, gl.UNSIGNED_BYTE, mask);
  }

  /** @param {string} name @param {Grid} grid */
  grid(name, grid) {
    const { gl } = this;
    this.once(name, grid, gl.LINEAR, () => {
      gl.texImage2D(gl.TEXTURE_2D, 0, gl.R16F, grid.width, grid.width, 0, gl.RED, gl.FLOAT, grid.values);
    });
  }

  /** @param {string} name @param {ImageBitmap} picture */
  picture(name, picture) {
    const { gl } = this;
    this.once(name, picture, gl.LINEAR_MIPMAP_LINEAR, () => {
      gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA8, gl.RGBA, gl.UNSIGNED_BYTE, picture);
      gl.generateMipmap(gl.TEXTURE_2D);
    });
  }

  /** @param {string} name @param {object} source @param {number} filter @param {() => void} upload */
  once(name, source, filter, upload) {
    const known = this.textures.get(source);
    if (known) return this.use(name, known);
    this.textures.set(source, this.texture(name, filter));
    upload();
  }

  /** @param {string} name @param {number} filter */
  texture(name, filter) {
    const { gl } = this;
    const texture = gl.createTexture();
    this.use(name, texture);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, filter);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAG_FILTER, filter === gl.NEAREST ? filter : gl.LINEAR);
    for (const axis of [gl.TEXTURE_WRAP_S, gl.TEXTURE_WRAP_T]) gl.texParameteri(gl.TEXTURE_2D, axis, gl.CLAMP_TO_EDGE);
    return texture;
  }

  /** @param {string} name @param {WebGLTexture} texture */
  use(name, texture) {
    this.gl.activeTexture(this.gl.TEXTURE0 + SAMPLERS.indexOf(name));
    this.gl.bindTexture(this.gl.TEXTURE_2D, texture);
  }

  /** @param {string} name */
  uniform(name) {
    return this.gl.getUniformLocation(this.program, name);
  }
}
