import errno
import os

import pytest

from isotop._record.lock import Lock


@pytest.fixture
def lock(tmp_path):
    """One that another has held before."""
    (tmp_path / "lock").write_text("an earlier holder, with a longer name (pid 1)\n")
    lock = Lock(tmp_path / "lock")
    yield lock
    lock.release()


def test_the_holder_is_named_before_the_slow_work_of_cutting_the_file(lock, tmp_path, monkeypatch):
    named, cut = [], os.ftruncate

    def look_and_cut(*arguments):
        named.append(lock.holder())
        cut(*arguments)
        named.append(lock.holder())

    monkeypatch.setattr(os, "ftruncate", look_and_cut)
    assert lock.acquire("new")
    name = f"new (pid {os.getpid()})"
    assert named == [name, name]
    assert (tmp_path / "lock").read_text() == name + "\n"


def test_on_a_full_disk_the_earlier_holder_is_not_named(lock, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "pwrite", full)
        assert lock.acquire("new")
    assert lock.holder() == "another isotop"
