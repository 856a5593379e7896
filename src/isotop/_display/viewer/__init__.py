"""The live view, whatever it is shown on."""
