"""The droplet method written the obvious way in numba, as a baseline: colour and flow included."""

import math

import numba
import numpy as np

from isotop._numeric.arrays import Array


@numba.njit
def _ground(height: Array, x: float, y: float) -> tuple[float, float, float]:
    i, j = int(x), int(y)
    u, v = x - i, y - j
    nw, ne, sw, se = height[j, i], height[j, i + 1], height[j + 1, i], height[j + 1, i + 1]
    level = (nw * (1 - u) + ne * u) * (1 - v) + (sw * (1 - u) + se * u) * v
    return level, (ne - nw) * (1 - v) + (se - sw) * v, (sw - nw) * (1 - u) + (se - ne) * u


@numba.njit
def run(height: Array, sediment: Array, flow: Array, starts: Array, kinds: Array) -> int:
    """Returns the number of steps taken."""
    size, steps = len(height), 0
    offsets = [(i, j) for j in range(-2, 3) for i in range(-2, 3)]
    brush = np.array([3 - math.hypot(i, j) for i, j in offsets])
    brush /= brush.sum()
    for drop in range(len(starts)):
        x, y = starts[drop]
        dx = dy = load = 0.0
        speed = water = 1.0
        for _ in range(70):
            steps += 1
            here, gx, gy = _ground(height, x, y)
            dx, dy = dx * 0.05 - gx * 0.95, dy * 0.05 - gy * 0.95
            norm = math.sqrt(dx * dx + dy * dy)
            if norm < 1e-12:
                break
            dx, dy = dx / norm, dy / norm
            if not (2 <= x + dx < size - 3 and 2 <= y + dy < size - 3):
                load = 0.0
                break
            i, j = int(x), int(y)
            flow[j, i] += water
            rise = _ground(height, x + dx, y + dy)[0] - here
            capacity = max(-rise, 0.0008) * speed * water * 4
            if rise > 0 or load > capacity:
                amount = min(rise, load) if rise > 0 else (load - capacity) * 0.3
                load -= amount
                for b in range(2):
                    for a in range(2):
                        share = abs(1 - a - (x - i)) * abs(1 - b - (y - j))
                        height[j + b, i + a] += amount * share
                        sediment[j + b, i + a, kinds[drop]] += amount * share
            else:
                amount = min((capacity - load) * 0.15, -rise)
                for k, (a, b) in enumerate(offsets):
                    cut = min(amount * brush[k], height[j + b, i + a] + 0.1)
                    height[j + b, i + a] -= cut
                    load += cut
                    loose = 0.0
                    for kind in range(4):
                        loose += sediment[j + b, i + a, kind]
                    if loose > 0:
                        kept = max(loose - cut, 0.0) / loose
                        for kind in range(4):
                            sediment[j + b, i + a, kind] *= kept
            speed = math.sqrt(max(0.0, speed * speed - rise * 4))
            water *= 0.99
            x, y = x + dx, y + dy
        for k, (a, b) in enumerate(offsets):
            height[int(y) + b, int(x) + a] += load * brush[k]
            sediment[int(y) + b, int(x) + a, kinds[drop]] += load * brush[k]
    return steps
