import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import textcls_spark
from textcls_spark.runtime.jit import (
    LANES,
    count_set_bits,
    count_trailing_zeros,
    horizontal_sum,
    interpret_kernels,
    kernel,
    load,
    load_int64,
    store,
    zeros,
)
from textcls_spark.text.analyzer import Analyzer

CALLEE = """
from textcls_spark.runtime.jit import select, inner_kernel
FACTOR = {factor}
@inner_kernel
def scale(x):
    return select(x > 0, x * FACTOR, 0)
"""
CALLER = """
from textcls_spark.runtime.jit import kernel
from callee import scale
@kernel
def compute_result(x):
    return scale(x) + 1
"""


def run_python(code, working_directory, **environment):
    command = [sys.executable, "-c", code]
    process = subprocess.run(
        command, cwd=working_directory, env=os.environ | environment, capture_output=True
    )
    assert (process.returncode, process.stderr) == (0, b"")
    return process.stdout.decode().split()


def test_kernel_cache_is_keyed_by_content_not_path(tmp_path):
    def run_from_archive(name, factor):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("callee.py", CALLEE.format(factor=factor))
            archive.writestr("caller.py", CALLER)
        code = (
            f"import sys; sys.path.insert(0, {name!r}); from caller import compute_result;"
            "print(compute_result(10), len(compute_result.dispatcher.stats.cache_hits))"
        )
        return run_python(
            code, tmp_path, TEXTCLS_CACHE_DIR=str(tmp_path), XDG_CACHE_HOME=str(tmp_path)
        )

    assert run_from_archive("first.zip", factor=2) == ["21", "0"]
    assert run_from_archive("moved.whl", factor=2) == ["21", "1"]
    assert run_from_archive("edited.zip", factor=3) == ["31", "0"]


@kernel
def dot_and_scale_middle_row(table):
    total = zeros()
    for k in range(0, table.shape[1], LANES):
        total += load(table, 1, k) * load(table, 2, k)
        store(table, 1, k, np.float32(3) * load(table, 1, k))
    return horizontal_sum(total)


@pytest.mark.parametrize("width", [*range(1, LANES + 2), 3 * LANES + 5])
@pytest.mark.parametrize("interpreted", [False, True])
def test_vector_load_and_store_stay_within_row(width, interpreted):
    original = np.random.default_rng(width).random((3, width), np.float32)
    table = original.copy()
    with interpret_kernels(interpreted):
        assert dot_and_scale_middle_row(table) == pytest.approx(original[1] @ original[2], 1e-5)
    np.testing.assert_array_equal(table, original * np.float32([[1], [3], [1]]))


@kernel
def count_bits(mask):
    return count_set_bits(mask), count_trailing_zeros(mask)


@pytest.mark.parametrize("interpreted", [False, True])
@pytest.mark.parametrize(
    ("mask", "expected"), [(0, (0, 64)), (0b10100, (2, 2)), (2**63, (1, 63)), (2**64 - 1, (64, 0))]
)
def test_bit_counts_match_examples(mask, expected, interpreted):
    with interpret_kernels(interpreted):
        assert count_bits(np.uint64(mask)) == expected


@kernel
def read_int64(data, offset):
    return load_int64(data, offset)


@pytest.mark.parametrize("interpreted", [False, True])
def test_load_int64_reads_little_endian_at_any_offset(interpreted):
    data = bytes(range(118, 134))
    for offset in range(9):
        expected = int.from_bytes(data[offset : offset + 8], "little", signed=True)
        with interpret_kernels(interpreted):
            assert read_int64(np.frombuffer(data, np.uint8), offset) == expected


def test_zipped_package_tokenizes_without_heavy_imports(tmp_path):
    Analyzer().tokens("")  # builds the tables
    package = Path(textcls_spark.__file__).parent
    with zipfile.ZipFile(tmp_path / "package.zip", "w") as archive:
        for source in package.rglob("*.py"):
            archive.write(source, source.relative_to(package.parent))
    code = """
import sys
sys.path.insert(0, "package.zip")
from textcls_spark.runtime import jit
from textcls_spark.text.analyzer import Analyzer
with jit.interpret_kernels():
    print("package.zip" in jit.__file__, *Analyzer().tokens("今天好"))
print(*{"numba", "jieba", "pyarrow", "pandas"} & set(sys.modules))
"""
    assert run_python(code, tmp_path, PYTHONUTF8="1") == ["True", "今天", "好"]
