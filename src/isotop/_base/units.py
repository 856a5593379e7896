"""Sizes that several layers must agree on."""

#: Cells along each side of the block.
SIZE = 256
#: The CPU time that one droplet stands for.
QUANTUM_NS = 10_000_000
#: Model seconds a second in the demo.
DEMO_RATE = 600.0
#: The lowest and highest that flags and Python arguments take.
RATES = (1, 10_000)
DEMO_PROCESSES, DEMO_CORES, DEMO_SECONDS = (1, 10_000), (0, 4096), (0, 1e9)
