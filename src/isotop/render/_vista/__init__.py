"""What the resting picture needs to become a vista: perspective, country, air and a sky.

The rock, soil, scrub and light are those of `_photo`. Nothing here is compiled for the block.
"""
