"""Draws a Frame with OpenGL 3.3."""

from typing import Any

import moderngl
import numpy as np

from isotop._base.errors import Failure
from isotop._numeric.arrays import Array
from isotop._scene import STRATA_ROWS
from isotop.render import _sky
from isotop.render._camera import Projection, projection, to_pixels
from isotop.render._clouds import clouds
from isotop.render._daylight import face_light, haze_ramp
from isotop.render._drape import Fitting, fitting
from isotop.render._dust import dust
from isotop.render._frame import Frame, Photo, Surface
from isotop.render._glsl import SHADERS
from isotop.render._shading import filtered_strata
from isotop.render._trails import stroke_radius, strokes

_UNITS = {"heights": 0, "light": 1, "cover": 2, "strata": 3, "image": 4, "photo": 5, "depths": 6}
_DEPTH_CELLS = 600.0


class GlRenderer:
    name = "gpu"

    def __init__(self, context: Any, owns_context: bool = False) -> None:
        self._context, self._owns_context = context, owns_context
        self._programs = {
            name: context.program(vertex_shader=vertex, fragment_shader=fragment)
            for name, (vertex, fragment) in SHADERS.items()
        }
        self._strokes = context.buffer(reserve=32, dynamic=True)
        inputs = {"stroke": [(self._strokes, "4f 4f/i", "ends", "tint")]}
        self._arrays = {
            name: context.vertex_array(program, inputs.get(name, []))
            for name, program in self._programs.items()
        }
        self._set(**_UNITS)
        self._textures: dict[str, Any] = {}
        #: By the identity of the pixels, which each entry keeps alive.
        self._images: dict[int, tuple[Array, Any]] = {}
        self._surface: Surface | None = None
        self._draped: Photo | None = None
        #: The multisampled framebuffer and the one it is resolved into.
        self._targets: tuple[Any, ...] = ()

    def pixels(self, frame: Frame) -> Array:
        data = self._render(frame).read(components=4)
        picture = np.frombuffer(data, np.uint8).reshape(frame.height, frame.width, 4)[::-1].copy()
        picture[..., 3] = 255
        return picture

    def draw(self, frame: Frame) -> None:
        """Draw onto the window."""
        self._present(self._render(frame).color_attachments[0], upside_down=True)

    def show(self, pixels: Array) -> None:
        """Put another renderer's picture on the window."""
        texture = self._upload("shown", pixels, "f1")
        texture.filter = (moderngl.NEAREST, moderngl.NEAREST)
        self._present(texture, upside_down=False)

    def close(self) -> None:
        self._release_targets()
        images = (texture for _, texture in self._images.values())
        groups = (self._arrays.values(), self._programs.values(), self._textures.values(), images)
        for resource in [self._strokes, *(resource for group in groups for resource in group)]:
            resource.release()
        if self._owns_context:
            self._context.release()

    def _render(self, frame: Frame) -> Any:
        context, size = self._context, (frame.width, frame.height)
        view = projection(frame.camera, *size)
        multisampled, resolved = self._framebuffers(size)
        self._set(size=size)
        backdrop = frame.photo
        if backdrop is None:
            backdrop = _sky.backdrop(*size, frame.surface.aspect)
        sprites = (*clouds(frame, view), *dust(frame), *frame.sprites)
        self._keep_images([backdrop, *(sprite.pixels for sprite in sprites)])

        (multisampled if frame.photo is None else resolved).use()
        context.enable_only(moderngl.NOTHING)
        if frame.photo is None:
            multisampled.clear()
        self._draw_image(self._images[id(backdrop)][1], (0, 0, *size))
        if frame.photo is None:
            context.enable_only(moderngl.DEPTH_TEST)
            start, rate = haze_ramp(frame.camera, frame.surface.aspect)
            self._set(haze=(rate * view.sin_yaw, rate * view.cos_yaw, start))
            self._drape(fitting(frame.drape, view))
            self._draw_block(frame.surface, view)
            context.copy_framebuffer(resolved, multisampled)

        resolved.use()
        context.enable_only(moderngl.BLEND)
        marks = strokes(frame, view)
        if len(marks):
            self._strokes.orphan(marks.nbytes)
            self._strokes.write(marks)
            self._set(margin=stroke_radius(frame, view) + 0.5)
            self._arrays["stroke"].render(moderngl.TRIANGLE_STRIP, 4, instances=len(marks))
        for sprite in sprites:
            texture = self._images[id(sprite.pixels)][1]
            self._draw_image(texture, (int(sprite.x), int(sprite.y), *texture.size))
        return resolved

    def _drape(self, fit: Fitting) -> None:
        if fit.photo is not self._draped:
            self._upload("photo", fit.photo.pixels, "f1")
            self._upload("depths", fit.photo.depths[..., None], "f4")
            self._draped = fit.photo
        for name in ("photo", "depths"):
            self._textures[name].use(_UNITS[name])
        self._set(to_photo=tuple(fit.axes.flat), strength=fit.strength, strictness=fit.strictness)

    def _draw_block(self, surface: Surface, view: Projection) -> None:
        if surface is not self._surface:
            self._upload("heights", surface.heights[..., None], "f4")
            # Copied as whole pixels, which is several times quicker than byte by byte.
            pairs = surface.paint.view(np.uint32)
            for index, name in enumerate(("light", "cover")):
                self._upload(name, pairs[..., index : index + 1].copy().view(np.uint8), "f1")
            self._surface = surface
        strata = filtered_strata(surface.strata, view.scale * view.cos_pitch)
        self._upload("strata", strata.reshape(1, STRATA_ROWS, 4), "f4")
        for name in ("heights", "light", "cover", "strata"):
            self._textures[name].use(_UNITS[name])

        self._set(to_pixels=tuple((to_pixels(view) / (1, 1, -_DEPTH_CELLS, 1)).flat))
        last = len(surface.heights) - 1
        self._arrays["land"].render(moderngl.TRIANGLE_STRIP, 2 * last + 2, instances=last)
        east, south = view.sin_yaw >= 0, view.cos_yaw >= 0
        for first, along, normal in (
            ((last * east, 0), (0, 1), (2 * east - 1, 0)),
            ((0, last * south), (1, 0), (0, 2 * south - 1)),
        ):
            self._set(first=first, along=along, face=face_light(*normal, surface.aspect))
            self._arrays["side"].render(moderngl.TRIANGLE_STRIP, 2 * last + 2)

    def _present(self, texture: Any, upside_down: bool) -> None:
        width, height = texture.size
        screen = self._context.screen
        screen.use()
        screen.viewport = screen.scissor = (0, 0, width, height)
        self._context.enable_only(moderngl.NOTHING)
        self._set(size=(width, height))
        box = (0, height, width, -height) if upside_down else (0, 0, width, height)
        self._draw_image(texture, box)

    def _draw_image(self, texture: Any, box: tuple[int, ...]) -> None:
        texture.use(_UNITS["image"])
        self._set(box=box)
        self._arrays["image"].render(moderngl.TRIANGLE_STRIP, 4)

    def _set(self, **uniforms: Any) -> None:
        for program in self._programs.values():
            for name, value in uniforms.items():
                if (uniform := program.get(name, None)) is not None:
                    uniform.value = value

    def _upload(self, name: str, grid: Array, dtype: str) -> Any:
        size, texture = (grid.shape[1], grid.shape[0]), self._textures.get(name)
        if texture is None or texture.size != size:
            if texture is not None:
                texture.release()
            texture = self._textures[name] = self._context.texture(size, grid.shape[2], dtype=dtype)
            texture.repeat_x = texture.repeat_y = False
        texture.write(np.ascontiguousarray(grid))
        return texture

    def _keep_images(self, images: list[Array]) -> None:
        wanted = {id(pixels): pixels for pixels in images}
        for key in self._images.keys() - wanted.keys():
            self._images.pop(key)[1].release()
        for key, pixels in wanted.items():
            if key not in self._images:
                size = pixels.shape[1::-1]
                texture = self._context.texture(size, 4, np.ascontiguousarray(pixels))
                texture.filter = (moderngl.NEAREST, moderngl.NEAREST)
                self._images[key] = pixels, texture

    def _framebuffers(self, size: tuple[int, int]) -> tuple[Any, ...]:
        if not self._targets or self._targets[0].size != size:
            context = self._context
            if max(size) > (limit := context.info["GL_MAX_RENDERBUFFER_SIZE"]):
                raise Failure(
                    f"this OpenGL draws at most {limit} pixels across; use --renderer cpu"
                )
            self._release_targets()
            samples = min(context.max_samples, 8 if size[0] <= 2560 else 4)
            colour = context.renderbuffer(size, samples=samples)
            depth = context.depth_renderbuffer(size, samples=samples)
            resolved = context.texture(size, 4)
            self._targets = context.framebuffer(colour, depth), context.framebuffer(resolved)
        return self._targets

    def _release_targets(self) -> None:
        for target in self._targets:
            for resource in (*target.color_attachments, target.depth_attachment, target):
                if resource is not None:
                    resource.release()
        self._targets = ()
