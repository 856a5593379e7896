import numpy as np
import pytest
from workloads import MACHINES

from isotop.views.canyon import Canyon


@pytest.mark.parametrize("name", list(MACHINES)[:2])
def test_regions_are_named_as_the_inspector_names_them(name):
    canyon = Canyon(seed=1)
    canyon.replay(MACHINES[name].hours(12, 1800), 0)
    grid, names = canyon.regions()
    owned = [region.plot is not None for region in names]
    rows, columns = np.nonzero(np.take(owned, grid))
    chosen = np.random.default_rng(1).choice(len(rows), 200)
    pairs = [
        (names[grid[y, x]].title, canyon.describe((x + 0.01, y, 0), False, brief=True).title)
        for x, y in zip(columns[chosen].tolist(), rows[chosen].tolist(), strict=True)
    ]
    assert {word for title, _ in pairs for word in title.split()} >= {"gorge", "fan", "butte"}
    differing = [pair for pair in pairs if pair[0] != pair[1]]
    assert len(differing) <= 10, differing
    assert [pair for pair in differing if not pair[1].startswith("shared")] == []
