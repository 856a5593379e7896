"""One web page that holds a canyon and its history, and asks for nothing else.

`story.py` asks the history, `lands.py` packs the land, `table.py` and `panels.py` write what is
read, and `document.py` joins them to the styles, shaders and script in `web/`.
"""
