"""--completion: a script for the shell, made from the parser."""

from isotop._base.flags import Heading, flag


class Flags:
    HEADING = Heading.GENERAL
    completion: str | None = flag(
        "print a completion script for this shell", choices=("bash", "zsh"), ignores_settings=True
    )


def run(options: Flags) -> None:
    import shtab

    from isotop._commands.arguments import build_parser

    parser = build_parser({"FILE": shtab.FILE, "SOURCE": shtab.FILE, "DIR": shtab.DIRECTORY})
    print(shtab.complete(parser, shell=options.completion or "bash"))
