"""From what a user names as a source to a record that can be read."""

from pathlib import Path

from isotop._base.errors import UsageError, cause_of
from isotop._record.location import Files, this_machine
from isotop._record.recorder import Recorder


def open_record(source: Path | None) -> Recorder:
    """It takes no lock and writes nothing. None is this machine."""
    return Recorder(this_machine() if source is None else _files_in(source))


def _files_in(directory: Path) -> Files:
    try:
        names = [file.name for file in directory.iterdir()]
    except OSError as error:
        raise UsageError(f"{directory} is no isotop data directory: {cause_of(error)}") from None
    machines = {
        name.removeprefix(start).removesuffix(end)
        for name in names
        for start, end in (("canyon-", ".bin"), ("chronicle-", ".sqlite"), ("chronicle-", ".tail"))
        if name.startswith(start) and name.endswith(end) and name.count(".") == 1
    }
    lands = {f"canyon-{machine}.bin" for machine in machines}
    if len(lands) == 1:
        return Files(directory / lands.pop())
    if (own := this_machine().land.name) in lands:
        return Files(directory / own)
    if lands:
        raise UsageError(
            f"{directory} holds the histories of {len(lands)} other machines; "
            "copy one machine's files to a directory of their own"
        )
    raise UsageError(f"{directory} is no isotop data directory: it holds no chronicle or canyon")
