"""Load a Model2Vec static embedding model on the driver, and embed terms and phrases with it."""

import logging
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from textcls_spark.errors import InputError
from textcls_spark.runtime.array_types import Floats
from textcls_spark.storage.storage import Storage
from textcls_spark.text.terms import BIGRAM, CHARACTER
from textcls_spark.text.vocabulary import Vocabulary

HUB_NAME_PATTERN = re.compile(r"\w[\w.-]*/\w[\w.-]*")
MODEL_FILES = ("config.json", "model.safetensors", "tokenizer.json")
FIRST_CJK_CHARACTER = "\u2e80"
# In running text a Chinese word follows no space, so it is embedded after this and not as a start.
CJK_CONTEXT = "、"
CHARACTER_WEIGHT = 0.3  # a character is also part of a word


@dataclass(frozen=True)
class Encoder:
    model: Any  # a model2vec.StaticModel

    def embed_phrases(self, phrases: Sequence[str]) -> Floats:
        embeddings: Floats = self.model.encode(list(phrases)).astype(np.float32)
        return embeddings

    def embed_terms(self, vocabulary: Vocabulary) -> Floats:
        """Return ``(n_terms, dimension)``, so that term counts times it embed a text."""
        columns = np.flatnonzero(vocabulary.kinds != BIGRAM)
        terms = [vocabulary.terms[column] for column in columns]
        is_cjk = np.array([term >= FIRST_CJK_CHARACTER for term in terms], bool)
        sums = self._sum_token_vectors(
            [CJK_CONTEXT + term if cjk else term for term, cjk in zip(terms, is_cjk, strict=True)]
        )
        sums[is_cjk] -= self._sum_token_vectors([CJK_CONTEXT])
        embeddings = np.zeros((len(vocabulary), sums.shape[1]), np.float32)
        embeddings[columns] = sums
        embeddings[vocabulary.kinds == CHARACTER] *= CHARACTER_WEIGHT
        return embeddings

    def _sum_token_vectors(self, texts: list[str]) -> Floats:
        sums: Floats = self.model.encode(texts, normalize=False).astype(np.float32, copy=False)
        sums *= np.array([len(ids) for ids in self.model.tokenize(texts)], np.float32)[:, None]
        return sums


def load_encoder(name: str, storage: Storage) -> Encoder:
    """``name`` is a directory on any file system, or else a model on the Hugging Face hub."""
    if not storage.exists(name):
        if not HUB_NAME_PATTERN.fullmatch(name):
            raise InputError(
                f"--encoder {name} does not exist: give a Model2Vec directory, or a hub name such "
                "as minishlab/potion-multilingual-128M."
            )
        return _load_static_model(name, name)
    if missing := sorted(set(MODEL_FILES) - set(storage.list_names(name))):
        raise InputError(
            f"--encoder {name} is not a Model2Vec directory: it lacks {', '.join(missing)}."
        )
    if storage.is_local(name):
        return _load_static_model(str(storage.resolve_local_path(name)), name)
    with tempfile.TemporaryDirectory() as directory:
        for file_name in MODEL_FILES:
            Path(directory, file_name).write_bytes(
                storage.read_bytes(storage.join(name, file_name))
            )
        return _load_static_model(directory, name)


def _load_static_model(location: str, name: str) -> Encoder:
    try:
        from model2vec import StaticModel
    except ImportError:
        raise InputError(
            "--encoder needs the encoder extra: run pip install '.[encoder]' in the clone."
        ) from None
    for logger in "model2vec", "huggingface_hub":
        logging.getLogger(logger).setLevel(logging.ERROR)
    try:
        return Encoder(StaticModel.from_pretrained(location, force_download=False))
    except Exception as error:  # the hub client and the file parsers raise many types
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise InputError(
            f"--encoder {name} could not be loaded ({cause[:160]}). Check the name; without access "
            "to the hub, download the model elsewhere and give its directory."
        ) from error
