"""The help, the view picker and the search: lists that take over the keyboard while open."""

from collections.abc import Callable, Sequence
from functools import partial

from isotop._display.viewer.controls import CONTROLS
from isotop._display.viewer.session_thread import SessionThread
from isotop._scene import Colour, Place
from isotop.render._hud.panels import Menu

_STEPS = {"up": -1, "down": 1, "backtab": -1, "tab": 1}
_LONGEST_QUERY = 40
_MATCHES_LISTED = 8


class Dialog:
    def __init__(self) -> None:
        self.open = True
        self.selected = 0

    def menu(self) -> Menu:
        raise NotImplementedError

    def choose(self) -> None:
        """Act on the selected row."""

    def click(self, row: int) -> None:
        self.selected, self.open = row, False
        self.choose()

    def takes(self, key: str) -> bool:
        """Whether the key was meant for this dialog."""
        if key in _STEPS:
            self.selected = (self.selected + _STEPS[key]) % max(1, self.count())
        elif key == "enter":
            self.open = False
            self.choose()
        elif key == "escape":
            self.open = False
        else:
            return False
        return True

    def count(self) -> int:
        return len(self.menu().rows)


class Help(Dialog):
    """Other keys still work while it is open, so they can be tried out."""

    def __init__(self, key: tuple[tuple[str, Colour], ...], scrolls: bool) -> None:
        super().__init__()
        self._key, self._scrolls = key, scrolls

    def menu(self) -> Menu:
        rows = tuple((control.keys, control.effect) for control in CONTROLS)
        if self._scrolls:
            return Menu("Controls (up and down for more)", rows, self.selected, key=self._key)
        return Menu("Controls", rows, key=self._key)

    def takes(self, key: str) -> bool:
        if key == "?":
            return super().takes("escape")
        scrolling = self._scrolls and key in ("up", "down")
        return (scrolling or key in ("escape", "enter")) and super().takes(key)


class Picker(Dialog):
    def __init__(self, names: Sequence[str], shown: str, show: Callable[[str], None]) -> None:
        super().__init__()
        self._names, self._show = names, show
        self.selected = names.index(shown)

    def menu(self) -> Menu:
        rows = tuple((f"{number}  {name}", "") for number, name in enumerate(self._names, 1))
        return Menu("Views", rows, self.selected, "Enter shows it, Esc closes")

    def choose(self) -> None:
        self._show(self._names[self.selected])

    def takes(self, key: str) -> bool:
        if key in map(str, range(1, len(self._names) + 1)):
            self.click(int(key) - 1)
            return True
        return super().takes("escape" if key == "v" else key)


class Search(Dialog):
    def __init__(self, thread: SessionThread, visit: Callable[[list[Place], int], None]) -> None:
        super().__init__()
        self._thread, self._visit = thread, visit
        self._query = self._answered = ""
        self._matches: list[Place] = []
        self._chosen = False

    def menu(self) -> Menu:
        rows = tuple((place.text, "") for place in self._matches[:_MATCHES_LISTED])
        count = len(self._matches)
        if not self._answered:
            footer = "type a name, Esc closes"
        elif count:
            footer = f"{count} match{'es' * (count > 1)}, Enter flies there"
        else:
            footer = "no match"
        return Menu(f"Search: {self._query}_", rows, self.selected, footer, central=False)

    def choose(self) -> None:
        # Enter may be pressed before the answer to the last letter has come.
        self._chosen = True
        if self._query and self._answered == self._query:
            self._visit(self._matches, self.selected)

    def takes(self, key: str) -> bool:
        if key != "backspace" and len(key) > 1:
            return super().takes(key)
        query = self._query[:-1] if key == "backspace" else (self._query + key).lstrip()
        self._query = query = query[:_LONGEST_QUERY]
        self.selected = 0
        self._thread.ask(
            lambda session: session.view.find(query) if query else [], partial(self._found, query)
        )
        return True

    def _found(self, query: str, matches: list[Place]) -> None:
        self._answered, self._matches = query, matches
        self.selected = min(self.selected, max(0, len(matches) - 1))
        if self._chosen:
            self.choose()
