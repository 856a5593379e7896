"""The resting picture: a ray for each pixel, through rock with detail that the land does not hold.

All of that detail is decorative, and is a function of position alone.
"""
