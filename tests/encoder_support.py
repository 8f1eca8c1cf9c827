"""A tiny Model2Vec model over the words of the synthetic texts."""

import numpy as np

from tests.support import COMMON_WORD_COUNT


def save_tiny_encoder(directory, class_count=3, words_per_class=60):
    """A class's words and the word ``topicK``, which no text has, share a direction."""
    from model2vec import StaticModel
    from tokenizers import Tokenizer, models, pre_tokenizers

    labels = {f"c{k}w{index}": k for k in range(class_count) for index in range(words_per_class)}
    labels |= {f"topic{k}": k for k in range(class_count)}
    words = ["[UNK]", *labels, *(f"common{index}" for index in range(COMMON_WORD_COUNT))]
    vectors = np.random.default_rng(0).normal(0, 0.2, (len(words), 16)).astype(np.float32)
    vectors[np.arange(len(labels)) + 1, list(labels.values())] += 1
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    StaticModel(vectors, tokenizer, normalize=True).save_pretrained(directory)
    return str(directory)
