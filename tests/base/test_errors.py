"""The few words that tell why something failed."""

from isotop._base.errors import cause_of


def test_a_failed_import_is_told_by_its_first_cause():
    error = ImportError("\n\nIMPORTANT: PLEASE READ THIS\nand a page more")
    error.__cause__ = ImportError("libstdc++.so.6: cannot open shared object file")
    assert cause_of(error) == "libstdc++.so.6: cannot open shared object file"
