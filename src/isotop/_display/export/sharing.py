"""What may go into a file that is made to be handed on."""

from isotop._names.naming import HIDDEN
from isotop._scene import Place, Scene


def landmarks(scene: Scene) -> tuple[Place, ...]:
    """A plot's exact place is a hash of its name, so a hidden plot's is left out."""
    return tuple(place for place in scene.labels if not place.text.startswith(HIDDEN))
