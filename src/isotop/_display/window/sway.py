"""Whether sway shows a window. X11 says nothing when its workspace or tab is hidden."""

import json
import os
import socket
import struct
from typing import Any

#: As sway-ipc(7) has it: a magic word, the payload's length and the message's type.
_HEADER = struct.Struct("=6sII")
_GET_TREE = _HEADER.pack(b"i3-ipc", 0, 4)
_PATIENCE_SECONDS = 0.1
_LARGEST_TREE = 16 << 20


def hides(x11_window: int) -> bool:
    """False if sway is not running, or does not know the window as one of this process's."""
    if not (path := os.environ.get("SWAYSOCK")):
        return False
    try:
        nodes = [_tree(path)]
        for node in nodes:
            if (node.get("window"), node.get("pid")) == (x11_window, os.getpid()):
                return node["visible"] is False
            nodes += node["nodes"] + node["floating_nodes"]
    except (OSError, struct.error, ValueError, LookupError, TypeError, AttributeError):
        pass
    return False


def _tree(path: str) -> Any:
    with socket.socket(socket.AF_UNIX) as sway, sway.makefile("rb") as answer:
        sway.settimeout(_PATIENCE_SECONDS)
        sway.connect(path)
        sway.sendall(_GET_TREE)
        _, length, _ = _HEADER.unpack(answer.read(_HEADER.size))
        # A window's title need not be UTF-8.
        return json.loads(answer.read(min(length, _LARGEST_TREE)).decode(errors="replace"))
