"""The river's flags. The argument parser reads them, so this imports nothing slow."""

from isotop._base.flags import Heading, flag, number

#: name: (lowest, highest, default, help)
FLAGS: dict[str, tuple[float, float, float, str]] = {
    "m": (0.1, 1.0, 0.45, "area exponent of the stream-power law"),
    "n": (0.5, 4.0, 1.0, "slope exponent of the stream-power law"),
    "k": (1e-8, 1e-2, 2e-5, "erodibility of average rock, in m^(1-2m) a year"),
    "uplift": (0.0, 1e-2, 1e-4, "uplift in metres a year, with half the memory in use"),
    "drop": (0.0, 200.0, 50.0, "fall of base level in metres, at the start and on key x"),
}


class RiverFlags:
    HEADING = Heading.RIVER


for _name, (_low, _high, _default, _help) in FLAGS.items():
    _flag = flag(f"{_help} (default {_default:g})", "X", number(_low, _high))
    setattr(RiverFlags, f"river_{_name}", _flag)
