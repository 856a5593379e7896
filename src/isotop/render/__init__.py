"""From a Scene to pixels: camera, light, the two renderers and lettering."""
