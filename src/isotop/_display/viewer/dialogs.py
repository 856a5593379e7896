"""The help, view picker, search, list and digest. Each takes some keys while it is open."""

from collections.abc import Callable, Sequence
from functools import partial

from isotop._display.viewer.controls import CONTROLS
from isotop._display.viewer.glossary import meaning_of
from isotop._display.viewer.session_thread import SessionThread
from isotop._display.viewer.timeline_state import TimelineState
from isotop._scene import Lead, Listing, Place, Scene
from isotop.render._hud.core import Core
from isotop.render._hud.lists import Menu, Top

_STEPS = {"up": -1, "down": 1, "backtab": -1, "tab": 1}
_LONGEST_QUERY = 40
_MATCHES_LISTED = 8


class Dialog:
    #: Whether it stays open while the land is clicked.
    stays = False

    def __init__(self) -> None:
        self.open = True
        self.selected = 0

    def menu(self) -> Menu | Top | Core:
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
        menu = self.menu()
        if isinstance(menu, Core):
            return len(menu.layers)
        return len(menu.rows if isinstance(menu, Menu) else menu.listing.entries)


class Help(Dialog):
    """Other keys still work while it is open, so they can be tried out."""

    def __init__(self, scene: Scene | None, lines: int) -> None:
        super().__init__()
        self._key, self._legend = (scene.key, scene.legend) if scene else ((), ())
        self._lines = lines
        self._on_legend = False

    def menu(self) -> Menu:
        selected = self.selected if self._scrolls else None
        more = " (up and down for more)" * self._scrolls
        if self._on_legend:
            terms = tuple((phrase, meaning_of(phrase)) for phrase in self._legend)
            return Menu(f"The legend{more}", terms, selected, key=self._key, wraps=True)
        rows = tuple((control.keys, control.effect) for control in CONTROLS)
        return Menu(f"Controls{more}", rows, selected, "? again explains the legend", self._key)

    def takes(self, key: str) -> bool:
        if key == "?":
            self.open, self._on_legend, self.selected = not self._on_legend, True, 0
            return True
        scrolling = self._scrolls and key in ("up", "down")
        return (scrolling or key in ("escape", "enter")) and super().takes(key)

    @property
    def _scrolls(self) -> bool:
        return self._lines < (2 * len(self._legend) if self._on_legend else len(CONTROLS)) + 6


class TopList(Dialog):
    """The selection keeps to its plot as the rows change places."""

    stays = True

    def __init__(self, timeline_state: TimelineState, visit: Callable[[Place], None]) -> None:
        super().__init__()
        self._timeline_state, self._visit = timeline_state, visit
        self._chosen: Place | None = None

    def menu(self) -> Top:
        listing = self._timeline_state.listing or Listing("Top plots", "", (), (), 0)
        places = [entry.place for entry in listing.entries]
        self.selected = places.index(self._chosen) if self._chosen in places else 0
        return Top(listing, self.selected, "c m i rank; Enter flies there; Esc closes")

    def click(self, row: int) -> None:
        self._select(row)
        if self._chosen:
            self._visit(self._chosen)

    def takes(self, key: str) -> bool:
        if key in ("up", "down"):
            count = max(1, self.count())
            self._select((self.selected + _STEPS[key]) % count)
        elif key == "enter":
            self.click(self.selected)
        return key in ("up", "down", "enter") or (key == "escape" and super().takes(key))

    def _select(self, row: int) -> None:
        entries = self.menu().listing.entries
        self._chosen = entries[row].place if row < len(entries) else None


class DigestDialog(Dialog):
    def __init__(self, title: str, leads: Sequence[Lead], follow: Callable[[Lead], None]) -> None:
        super().__init__()
        self._title, self._leads, self._follow = title, leads, follow

    def menu(self) -> Menu:
        rows = tuple((lead.text, "") for lead in self._leads)
        if not rows:
            return Menu(self._title, (("Nothing unusual happened.", ""),), central=False)
        footer = "Enter or a click goes there, Esc closes"
        return Menu(self._title, rows, self.selected, footer, central=False, wraps=True)

    def choose(self) -> None:
        if self._leads:
            self._follow(self._leads[self.selected])

    def takes(self, key: str) -> bool:
        return key not in ("tab", "backtab") and super().takes("escape" if key == "u" else key)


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
