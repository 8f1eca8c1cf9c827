import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.io.object_store import InterceptedStorage
from textcls_spark.storage import exclusive_create
from textcls_spark.storage.filesystem import make_temporary_path


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(exclusive_create, "MAX_BACKOFF_SECONDS", 0.05)


def test_one_creator_wins_without_atomic_create(tmp_path):
    def create_file(index):
        storage = InterceptedStorage(lambda _: time.sleep(0.003), is_object_store=True)
        return storage.create_exclusive(f"{tmp_path}/a", bytes([index]))

    with ThreadPoolExecutor(4) as executor:
        results = list(executor.map(create_file, range(4)))
    assert sum(results) == 1
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [bytes([results.index(True)])]


def test_claim_of_dead_process_expires(tmp_path, monkeypatch):
    monkeypatch.setattr(exclusive_create, "CLAIM_TIMEOUT_SECONDS", 0.05)
    Path(make_temporary_path(f"{tmp_path}/a.claim")).touch()
    assert InterceptedStorage(is_object_store=True).create_exclusive(f"{tmp_path}/a", b"")
    assert [file.name for file in tmp_path.iterdir()] == ["a"]


def test_lost_race_is_recognized_by_any_error(tmp_path):
    def lose_race(_):
        (tmp_path / "a").touch()
        raise OSError("409 ConditionalRequestConflict")

    assert not InterceptedStorage(lose_race).create_exclusive(f"{tmp_path}/a", b"")
