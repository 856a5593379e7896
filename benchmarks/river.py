"""The river's profile step beside fastscapelib's, and its pace while it is drawn."""

import numpy as np
from _measure import Row, median_seconds

from isotop._geology.river.stream_power import Profile
from isotop.render._camera import Camera, projection
from isotop.render._choice import open_renderer
from isotop.render._frame import Frame
from isotop.render._shading import blend, detail_for, shade
from isotop.views.river import River

STEPS = 500
WIDTH, HEIGHT = 1920, 1080


def rows() -> list[Row]:
    return [profile_step(), million_years()]


def profile_step() -> Row:
    import fastscapelib as fastscape

    profile, rock = Profile(256, 0.45, 1.0), np.full(256, 2e-5)
    profile.grade(2e-5, 1e-4)
    ends = [fastscape.NodeStatus.CORE, fastscape.NodeStatus.FIXED_VALUE]
    grid = fastscape.ProfileGrid(256, profile.spacing, ends)
    graph = fastscape.FlowGraph(grid, [fastscape.SingleFlowRouter()])
    eroder = fastscape.SPLEroder(graph, rock, 0.45, 1.0, 1e-9)
    bed = profile.z.copy()
    graph.update_routes(bed)

    def ours() -> None:
        for _ in range(STEPS):
            profile.step(2000.0, rock, 1e-4)

    def theirs(route: bool = True) -> None:
        for _ in range(STEPS):
            bed[:-1] += 1e-4 * 2000
            if route:
                graph.update_routes(bed)
            bed[:] -= eroder.erode(bed, profile.area, 2000.0)

    works = ours, theirs, lambda: theirs(route=False)
    own, peer, unrouted = (median_seconds(work, 15) / STEPS * 1e6 for work in works)
    return Row(
        "River profile step, n = 1, 256 nodes",
        f"{own:.1f} µs, {peer / own:.1f} times faster",
        f"fastscapelib, {peer:.1f} µs ({unrouted:.1f} µs without routing)",
        "5 times faster",
        peer / own >= 5,
    )


def million_years() -> Row:
    """On one thread: each tick, a frame; and new land to paint and light as it comes."""
    river, renderer = River(), open_renderer("cpu")
    detail = detail_for(projection(Camera(), WIDTH, HEIGHT).scale, True)

    def run() -> None:
        relief = river.scene(detail).relief
        old = new = shade(relief)
        for _ in range(100):
            river.step()
            scene = river.scene(detail)
            if scene.relief is not relief:
                relief, old, new = scene.relief, new, shade(scene.relief)
            surface = blend(old, new, 0.5)
            renderer.pixels(Frame(surface, Camera(), WIDTH, HEIGHT, scene.trails, scene.clock))

    seconds = median_seconds(run, 3)
    renderer.close()
    return Row(
        f"A million river years and 100 frames, CPU renderer, {WIDTH} x {HEIGHT}",
        f"{seconds:.1f} s",
        "",
        "10 s",
        seconds <= 10,
    )
