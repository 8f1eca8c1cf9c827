import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from textcls_spark.errors import InputError
from textcls_spark.model import Model
from textcls_spark.registry.json_files import CorruptRegistryError
from textcls_spark.registry.registry import Registry
from textcls_spark.registry.version_store import MODEL_FILE
from textcls_spark.storage.storage import Storage


@pytest.fixture
def registry(tmp_path):
    registry = Registry(str(tmp_path / "注册表"), Storage())
    registry.create_layout()
    return registry


def add_version(registry, day, promote=True):
    version = f"2026-03-{day:02}-abc123"
    registry.versions.add_version(version, {MODEL_FILE: version.encode()}, ["a", "b"], hash_seed=0)
    if promote:
        registry.promote_version(version)
    return version


def test_current_model_is_last_promoted(registry):
    first, second, third = (
        add_version(registry, 1),
        add_version(registry, 2),
        add_version(registry, 3, promote=False),
    )
    assert registry.read_model_bytes() == second.encode()
    statuses = [(row["version"], row["status"]) for row in registry.list_versions()]
    assert statuses == [(third, "stored"), (second, "current"), (first, "previous")]


def test_rollback_follows_history_and_pins_until_release(registry):
    first, second, third = (add_version(registry, day) for day in (1, 2, 3))
    assert [registry.roll_back_version().current for _ in range(2)] == [second, first]
    assert registry.read_state().pinned
    with pytest.raises(InputError, match="no earlier version"):
        registry.roll_back_version()
    assert (registry.release_hold().pinned, registry.read_state().current) == (False, first)

    registry.promote_version(third)
    registry.roll_back_version()
    assert not registry.promote_version(second).pinned


def test_compare_and_set_rejects_stale_state(registry):
    add_version(registry, 1)
    stale_state = registry.read_state()
    latest = add_version(registry, 2)
    assert (
        registry.compare_and_set_state(
            stale_state.apply_promotion(add_version(registry, 3, promote=False), "nightly")
        )
        is None
    )
    assert registry.read_state().current == latest


def test_concurrent_promotions_are_all_recorded(registry):
    with ThreadPoolExecutor(8) as executor:
        versions = list(executor.map(lambda day: add_version(registry, day), range(1, 25)))
    state = registry.read_state()
    assert state.sequence == 24
    assert sorted([state.current, *state.history]) == versions


def test_committed_version_is_immutable(registry):
    version = add_version(registry, 1)
    registry.versions.add_version(version, {MODEL_FILE: b"another"}, ["a"], hash_seed=0)
    assert registry.read_model_bytes() == version.encode()


def test_corrupt_model_is_neither_served_nor_promoted(registry):
    first, second = add_version(registry, 1), add_version(registry, 2)
    next(Path(registry.root).glob(f"versions/{second}/*{MODEL_FILE}")).write_bytes(b"corrupt")
    with pytest.raises(CorruptRegistryError, match="checksum"):
        registry.read_model_bytes()
    assert registry.roll_back_version().current == first
    with pytest.raises(CorruptRegistryError):
        registry.promote_version(second)


def test_prune_keeps_referenced_versions_and_unmanaged_files(registry):
    best = add_version(registry, 2)
    versions = [add_version(registry, day, promote=False) for day in range(3, 10)]
    for version in versions[:3]:
        registry.compare_and_set_state(
            registry.read_state().apply_promotion(version, "nightly", is_new_best=False)
        )
    abandoned, in_progress = "2026-03-01-dead", "2026-03-09-beef"
    for name in (abandoned, in_progress, "notes"):
        Path(registry.root, "versions", name).mkdir()

    registry.prune_versions(keep=2)
    remaining = {path.name for path in Path(registry.root, "versions").iterdir()}
    assert remaining == {best, *versions[1:3], *versions[-2:], in_progress, "notes"}


def test_export_replaces_only_model_files_and_requires_overwrite(nightly):
    first, second = nightly.run_next_day()["version"], nightly.run_next_day()["version"]
    path = str(nightly.directory / "model")
    assert nightly.registry.export_version(path) == Model.load(path).version == second
    with pytest.raises(InputError, match="--overwrite"):
        nightly.registry.export_version(path, first)
    assert (
        nightly.registry.export_version(path, first, overwrite=True)
        == Model.load(path).version
        == first
    )
    with pytest.raises(InputError, match="did not write"):
        nightly.registry.export_version(str(nightly.directory / "labeled.parquet"), overwrite=True)


def test_invalid_operations_raise_input_error(registry, tmp_path):
    with pytest.raises(InputError, match="no current model"):
        registry.read_model_bytes()
    with pytest.raises(InputError, match="no version"):
        registry.promote_version("../elsewhere")
    with pytest.raises(InputError, match="not a registry"):
        Registry(str(tmp_path), Storage()).list_versions()


def test_registry_import_avoids_heavy_dependencies():
    code = "import sys, textcls_spark.registry.registry; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pyspark", "pyarrow", "scipy", "numba", "pandas"} & set(modules)
