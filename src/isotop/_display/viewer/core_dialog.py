"""The open core. Choosing one of its layers goes to that layer's time."""

from collections.abc import Callable

from isotop._display.viewer.dialogs import Dialog
from isotop._scene import Stratum
from isotop.render._hud.core import Core


class CoreDialog(Dialog):
    stays = True

    def __init__(
        self,
        layers: tuple[Stratum, ...],
        go: Callable[[float], None],
        notify: Callable[[str], None],
    ) -> None:
        super().__init__()
        self.layers, self._go, self._notify = layers, go, notify

    def menu(self) -> Core:
        self.selected = min(self.selected, len(self.layers) - 1)
        return Core(self.layers, self.selected)

    def click(self, row: int) -> None:
        self.selected = min(row, len(self.layers) - 1)
        if span := self.layers[self.selected].span:
            # Its very end would be told as the start of whatever came next.
            self._go(span[1] - min((span[1] - span[0]) / 100, 0.5))
        else:
            self._notify("that layer has no date")

    def takes(self, key: str) -> bool:
        """Esc is left to close the inspector, and this with it."""
        if key == "enter":
            self.click(self.selected)
        return key == "enter" or (key in ("up", "down") and super().takes(key))
