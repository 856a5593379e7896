from isotop.cli import _run

_run()
