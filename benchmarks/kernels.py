"""The droplet kernel and the depression fill, on the demo's land."""

import _plain_droplets
import numpy as np
from _measure import Row, median_seconds
from skimage.morphology import reconstruction

from isotop._geology.canyon import drainage
from isotop._geology.canyon import droplets as _droplets
from isotop._geology.canyon.provenance import no_deposits
from isotop._numeric.arrays import Array
from isotop.sources import DemoSource
from isotop.views.canyon import Canyon

DROPLETS = 10_000


def rows() -> list[Row]:
    canyon = Canyon(demo=True)
    canyon.replay(DemoSource().history(), 12)
    land = canyon.dump().arrays["height"]
    return [droplets(land), fill(land)]


def droplets(land: Array) -> Row:
    random = np.random.default_rng(1)
    starts, kinds = random.uniform(16, 240, (DROPLETS, 2)), random.integers(0, 4, DROPLETS)
    paths = np.empty((DROPLETS, _droplets.MOST_STEPS, 2), np.float32)
    lengths, ones = np.empty(DROPLETS, np.int64), np.ones(land.size)
    owners, deposits = kinds.astype(np.uint32), no_deposits()

    def ours() -> int:
        grids = land.flatten(), np.zeros(land.size), np.zeros(land.size * 4, np.float32), ones
        _droplets.run_droplets(
            *grids, len(land), starts, ones, owners, deposits, 4.0, paths, lengths
        )
        return int(lengths.sum())

    def plain() -> int:
        sediment = np.zeros((*land.shape, 4))
        return _plain_droplets.run(land.copy(), sediment, np.zeros_like(land), starts, kinds)

    own, peer = (work() / median_seconds(work, 15) / 1e6 for work in (ours, plain))
    return Row(
        "Droplets with colour and flow, one core",
        f"{own:.1f} M steps/s, {own / peer:.2f} times the baseline",
        f"plain numba, {peer:.1f} M steps/s",
        "13 M, and 1.7 times",
        own >= 13 and own >= 1.7 * peer,
    )


def fill(land: Array) -> Row:
    edges = np.pad(np.zeros((len(land) - 2,) * 2, bool), 1, constant_values=True)
    seed = np.where(edges, land, land.max())
    own = median_seconds(lambda: drainage.flood(land, edges), 31) * 1e3
    peer = median_seconds(lambda: reconstruction(seed, land, method="erosion"), 31) * 1e3
    return Row(
        "Depression fill, 256 x 256",
        f"{own:.1f} ms, {peer / own:.1f} times faster",
        f"scikit-image, {peer:.1f} ms",
        "4 times faster",
        peer >= 4 * own,
    )
