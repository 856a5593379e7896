"""Runs a script or module under a numba whose source has the names in $RENAMED changed."""

import importlib.machinery
import os
import re
import runpy
import sys

#: The default: all that isotop could miss.
PRIVATE_NAMES = """_cache load_overload save_overload _load_overload IndexDataCacheFile
    FunctionCache _rebuild _reduce magic_tuple has_dynamic_globals CPUTargetOptions"""


def rename(names):
    pattern = re.compile(rf"\b({'|'.join(names.split())})\b".encode())
    usual = importlib.machinery.SourceFileLoader.get_code

    def get_code(loader, name):
        if name.startswith("numba.") and pattern.search(source := loader.get_data(loader.path)):
            return loader.source_to_code(pattern.sub(rb"\1_renamed", source), loader.path)
        return usual(loader, name)

    importlib.machinery.SourceFileLoader.get_code = get_code


if __name__ == "__main__":
    rename(os.environ.get("RENAMED", PRIVATE_NAMES))
    del sys.argv[0]
    run = runpy.run_path if sys.argv[0].endswith(".py") else runpy.run_module
    run(sys.argv[0], run_name="__main__")
