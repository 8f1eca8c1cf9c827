import shutil

import pytest

from tests.released.helpers import FIXTURES


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """Make a copy of the fixtures the current directory, so that no test modifies them."""
    directory = shutil.copytree(FIXTURES, tmp_path / "fixtures")
    monkeypatch.chdir(directory)
    return directory
