"""What the river says about itself: insets and answers to the inspector."""

from itertools import pairwise

import numpy as np

from isotop._base.check import Check
from isotop._geology.river.checks import Retreat, expected_slopes
from isotop._geology.river.gorge import Gorge
from isotop._geology.river.layers import LAYERS, layer_at
from isotop._geology.river.stream_power import OUTLET, Law, Profile
from isotop._scene import Band, Card, Chart, Colour, Series
from isotop.views._river.rock import COLOURS

WATER: Colour = (110, 214, 226)
_MEASURED: Colour = (255, 244, 228)
_TRIAL: Colour = (200, 190, 200)
_THEORY: Colour = (255, 190, 70)
_PASSED: Colour = (140, 220, 150)
_FAILED: Colour = (255, 110, 100)
_BAND_SAMPLES = 200


def checks_card(checks: list[Check]) -> Card:
    knickpoint, slope, concavity, ledger = checks
    readings = (
        f"{knickpoint.measured:,.0f} m for {knickpoint.expected:,.0f}"
        + (" at n = 1" if "n = 1" in knickpoint.note else ""),
        f"off by {abs(slope.measured - 1):.0e}",
        f"{concavity.measured:.3f} for {concavity.expected:.3f}",
        f"off by {abs(ledger.measured - ledger.expected) / max(abs(ledger.expected), 1):.0e}",
    )
    rows = tuple(
        (check.name, f"{'pass' if check.passed else 'FAIL'}  {reading}")
        for check, reading in zip(checks, readings, strict=True)
    )
    passed = sum(check.passed for check in checks)
    colour = _PASSED if passed == len(checks) else _FAILED
    return Card(f"{passed} of {len(checks)} checks pass", rows, colour)


def profile_chart(gorge: Gorge, knickpoint: Retreat) -> Chart:
    """The bed through the layers at mid-river, and the uniform-rock run with both knickpoints."""
    bed, trial = gorge.bed.z - gorge.base_level, knickpoint.profile.z - knickpoint.profile.z[-1]
    top = max(bed.max(), trial.max(), 1.0)
    marks = (
        ("numerical", knickpoint.numerical, _MEASURED),
        ("theory", knickpoint.closed_form, _THEORY),
    )
    dots = [
        Series(name, np.array([x]), np.interp([x], knickpoint.profile.x, trial), colour, "dots")
        for name, x, colour in marks
    ]
    heights = np.linspace(0, top, _BAND_SAMPLES)
    layers = layer_at(heights + gorge.base_level + gorge.tilt.mean() - gorge.lifted)
    edges = [0, *np.flatnonzero(np.diff(layers)) + 1, _BAND_SAMPLES - 1]
    return Chart(
        "long profile and knickpoint",
        (
            Series("bed", gorge.bed.x[3::4], bed[3::4], WATER),
            Series("uniform", knickpoint.profile.x, trial, _TRIAL),
            *dots,
        ),
        ("head", f"{OUTLET / 1000:.0f} km"),
        ("0", f"{top:,.0f} m"),
        tuple(
            Band(heights[low], heights[high], COLOURS[layers[low]]) for low, high in pairwise(edges)
        ),
    )


def slope_area_chart(law: Law, graded: Profile) -> Chart:
    area, expected = np.log10(graded.area[:-1]), np.log10(expected_slopes(law, graded))
    shown = np.unique(np.searchsorted(area, np.linspace(area[0], area[-1], 14)))
    measured = np.log10(np.maximum(graded.slopes()[shown], 1e-300))
    return Chart(
        "log S against log A",
        (
            Series("theory", area, expected, _THEORY),
            Series("steady bed", area[shown], measured, _MEASURED, "dots"),
        ),
        (f"{graded.area[0] / 1e6:.1f} km²", f"{graded.area[-1] / 1e6:.0f} km²"),
        (f"{10 ** expected[-1]:.2g}", f"{10 ** expected[0]:.2g}"),
    )


def layer_card(index: int, law: Law, above_outlet: float) -> Card:
    layer = LAYERS[index]
    angle = np.degrees(np.arctan(layer.critical_slope))
    rows = (
        ("forms", "cliffs, with a bench on top" if layer.hard else "slopes"),
        ("thickness", f"{layer.thickness} m"),
        ("erodibility K", f"{law.k * layer.erodibility:.2g}"),
        ("weathering w", f"{layer.weathering * 1000:.3g} mm a year"),
        ("critical slope", f"{layer.critical_slope:g} ({angle:.0f}°)"),
        ("above the outlet", f"{above_outlet:,.0f} m"),
    )
    return Card(layer.name, rows, COLOURS[index])


def water_card(gorge: Gorge, node: int, law: Law) -> Card:
    """`law` has the discharge of the moment folded into its K."""
    bed, layer = gorge.bed, LAYERS[gorge.bed_layers()[node]]
    slope = max(bed.slopes()[node], 0.0)
    cutting = law.k * layer.erodibility * bed.area[node] ** law.m * slope**law.n
    rows = (
        ("from the divide", f"{bed.x[node] / 1000:.1f} km"),
        ("drainage area A", f"{bed.area[node] / 1e6:.1f} km²"),
        ("slope S", f"{slope:.2g}"),
        ("cutting", f"{cutting * 1000:.2g} mm a year"),
        ("above the outlet", f"{bed.z[node] - gorge.base_level:,.0f} m"),
    )
    return Card(f"river on {layer.name}", rows, WATER)
