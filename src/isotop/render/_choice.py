"""Which renderer draws a headless picture."""

import sys
from pathlib import Path
from typing import Any

from isotop._base.errors import Failure, cause_of
from isotop.render._frame import Renderer

_SOFTWARE = ("llvmpipe", "softpipe", "swrast", "software", "swiftshader")
_GPU_DEVICES = ("/dev/dri", "/dev/nvidiactl", "/dev/dxg")


def is_hardware(context: Any) -> bool:
    return not any(word in context.info["GL_RENDERER"].lower() for word in _SOFTWARE)


def open_renderer(choice: str = "auto") -> Renderer:
    """ "auto" is hardware OpenGL, else the CPU. "gpu" also takes software OpenGL."""
    # Looking first saves loading a software driver only to turn it down.
    has_gpu = sys.platform != "linux" or any(Path(device).exists() for device in _GPU_DEVICES)
    if choice == "gpu" or (choice == "auto" and has_gpu):
        try:
            context = _headless_context()
            if choice == "gpu" or is_hardware(context):
                from isotop.render._gl import GlRenderer

                return GlRenderer(context, owns_context=True)
            context.release()
        except Exception as error:  # moderngl raises plain Exceptions
            if choice == "gpu":
                raise Failure(
                    f"OpenGL 3.3 is not available ({cause_of(error)}); use --renderer cpu"
                ) from error
    from isotop.render._cpu import CpuRenderer

    return CpuRenderer()


def _headless_context() -> Any:
    import moderngl

    egl: dict[str, Any] = {"backend": "egl", "libgl": "libGL.so.1", "libegl": "libEGL.so.1"}
    return moderngl.create_context(330, standalone=True, **(egl if sys.platform == "linux" else {}))
