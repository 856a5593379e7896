"""--completion: a script for the shell, made from the parser."""

import shtab

from isotop._commands.arguments import build_parser
from isotop._commands.options import Options


def run(options: Options) -> None:
    parser = build_parser(path_completions=(shtab.FILE, shtab.DIRECTORY))
    print(shtab.complete(parser, shell=options.completion or "bash"))
