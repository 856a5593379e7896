"""Sizes that several layers must agree on."""

#: Cells along each side of the block.
SIZE = 256
#: The CPU time that one droplet stands for.
QUANTUM_NS = 10_000_000
#: Model seconds a second in the demo.
DEMO_RATE = 600.0
