"""The isotop command, which also writes what each frame shows to the file named first."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

from stage import words

from isotop import cli
from isotop._display.viewer.screensaver import Screensaver
from isotop._display.viewer.viewer import Viewer

kind = Screensaver if "--screensaver" in sys.argv else Viewer
log, draw, drawn = Path(sys.argv[1]), kind.draw, 0


def logged_draw(viewer):
    global drawn
    shot = draw(viewer)
    if shot:
        drawn += 1
        frame, layout = shot
        facts = {
            **asdict(frame.camera),
            "frames": drawn,
            "size": (frame.width, frame.height),
            "moving": viewer.rig.moving,
            "words": words(layout),
            "spots": [leader[:2] for leader in layout.leaders],
            "blocks": [block[:4] for block in layout.blocks],
        }
        log.with_suffix(".new").write_text(json.dumps(facts))
        log.with_suffix(".new").replace(log)
    return shot


kind.draw = logged_draw
sys.exit(cli.main(sys.argv[2:]))
