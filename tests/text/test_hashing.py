import numpy as np
import pyarrow as pa

from textcls_spark.runtime import jit
from textcls_spark.text.hashing import hash_texts


def test_hash_depends_only_on_text_and_seed():
    texts = ["", "a", "a\0", "12345678", "123456789", "中文" * 9]
    hashes = hash_texts(texts, 0)
    assert np.array_equal(hash_texts(pa.array(["x", *texts[::-1]])[1:], 0), hashes[::-1])
    assert len({*hashes, *hash_texts(texts, 1)}) == 2 * len(texts)
    with jit.interpret_kernels():
        assert np.array_equal(hash_texts(texts, 0), hashes)


def test_hashes_are_stable():
    """Samples, folds and the gate's holdout are selected by these hashes."""
    assert hash_texts(["今天天气好"], 7).tolist() == [14592406784048119973]


def test_hash_bits_are_uniform_for_similar_texts():
    hashes = hash_texts([f"document {number} of many" for number in range(100_000)], 0)
    assert len(np.unique(hashes)) == len(hashes)
    for values in (hashes, hashes[1:] ^ hashes[:-1]):
        bits = np.unpackbits(values.view(np.uint8)).reshape(-1, 64)
        assert np.abs(bits.mean(axis=0) - 0.5).max() < 0.01
