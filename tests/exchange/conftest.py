import pytest


@pytest.fixture
def saved(tmp_path):
    def save(content):
        file = tmp_path / f"log{len(list(tmp_path.iterdir()))}"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    return save
