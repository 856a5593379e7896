"""The shape and colours that the canyon is drawn with."""
