"""A session on a history that has ended."""

import dataclasses
from collections.abc import Mapping

from isotop._exchange.opened import Opened
from isotop._record.usage import Usage
from isotop._scene import Scene
from isotop._session import Session
from isotop._storage.land_store import LandStore
from isotop.views._protocol import SavedView, View


class OpenedSession(Session):
    """It takes no samples, and its land stands as the history left it."""

    def __init__(
        self,
        opened: Opened,
        views: Mapping[str, View],
        name: str,
        head_start: float,
        keeps_lands: bool,
    ) -> None:
        saved = next((view for view in views.values() if isinstance(view, SavedView)), None)
        land_store = LandStore(saved, opened.recorder, keeps_lands) if saved else None
        super().__init__(None, views, name, 1000, opened.recorder, land_store, head_start)
        self._phrases = opened.origin.phrases()
        if saved and land_store:
            saved.seed = opened.origin.seed
            land_store.load()
            saved.rest()
        if head := self.history.head():
            for view in views.values():
                if view is not saved:
                    view.record(
                        Usage(head.last, head.last, 0.0, {}, head.live_plots, 0, head.machine)
                    )
        self.show(name)

    def scene(self, detail: int = 4) -> Scene:
        scene = super().scene(detail)
        return dataclasses.replace(scene, legend=self._phrases + scene.legend)
