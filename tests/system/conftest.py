import os

import guest_image
import pytest
from guest import Guest, booted


@pytest.fixture(scope="session")
def guest(tmp_path_factory):
    """One for all tests, so each undoes what it does. It has no swap, Docker or oomd running."""
    if directory := os.environ.get("ISOTOP_GUEST"):
        running = Guest(directory)
        running.copy_source()
        yield running
    else:
        with booted(tmp_path_factory.mktemp("guest"), guest_image.built()) as fresh:
            yield fresh


@pytest.fixture
def swap(guest):
    """1 GiB of it."""
    guest.run("fallocate -l 1G /swap; chmod 600 /swap; mkswap -q /swap; swapon /swap")
    yield
    guest.run("swapoff /swap; rm /swap")


@pytest.fixture
def oomd(guest):
    guest.run("systemctl start systemd-oomd")
    yield
    guest.run("systemctl stop systemd-oomd")
