"""A scikit-learn classifier of raw texts. It needs the ``sklearn`` extra."""

import unicodedata
from typing import Any, Self

import numpy as np
import pandas as pd

from textcls_spark.api import train
from textcls_spark.errors import InputError
from textcls_spark.io.readers.text_sequence import build_text_frame
from textcls_spark.runtime.array_types import Floats
from textcls_spark.stages.context import load_settings
from textcls_spark.taxonomy import NO_CLASS

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, column_or_1d
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "textcls_spark.sklearn needs scikit-learn: run pip install '.[sklearn]' in the clone."
    ) from error


class TextClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A semi-supervised text classifier that never abstains, and predicts in the type of ``y``.

    ``method``, ``encoder`` and ``seed`` are the settings of those names, and ``settings`` holds
    any other keyword arguments of ``textcls_spark.train``. After ``fit``, ``classes_`` has the
    sorted labels, and ``model_`` is the ``Model``.
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        encoder: str | None = None,
        seed: int = 0,
        settings: dict[str, Any] | None = None,
    ) -> None:
        self.method = method
        self.encoder = encoder
        self.seed = seed
        self.settings = settings

    def fit(self, X: Any, y: Any, unlabeled: Any = None) -> Self:
        """Fit to the texts ``X``. ``unlabeled`` is the pool: texts, or any data of ``train``."""
        if y is None:
            raise InputError("TextClassifier requires y to be passed, but the target y is None.")
        texts, y = _to_texts(X), column_or_1d(y, warn=True)
        if pd.isna(y).any():
            raise InputError("Input y contains NaN or None: pass those texts as unlabeled=.")
        if len(texts) != len(y):
            raise InputError(f"X has {len(texts):,} texts, but y has {len(y):,} labels.")
        check_classification_targets(y)
        classes, class_indices = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise InputError(f"y must have at least 2 classes, but has {len(classes)} class(es).")

        names = _name_classes(classes)
        settings: dict[str, Any] = {
            "method": self.method,
            "encoder": self.encoder,
            "seed": self.seed,
        }
        settings |= {"label_separator": "", **(self.settings or {})}
        text_columns = load_settings(settings).read.text_column
        labeled = build_text_frame(texts, text_columns).assign(label=np.array(names)[class_indices])
        model = train(labeled, unlabeled, **settings)

        columns = {name: index for index, name in enumerate(model.classes)}
        names = [model.taxonomy.aliases.get(name, name) for name in names]
        # -1 marks a class that training dropped, because none of its texts was usable.
        self._columns = np.array([columns.get(name, -1) for name in names])
        self.classes_, self.model_ = classes, model
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return ``(n_texts, n_classes)`` probabilities, given that a text is on-topic."""
        check_is_fitted(self)
        probabilities = self.model_.predict_proba(_to_texts(X))[:, self._columns]
        probabilities = np.where(self._columns >= 0, probabilities.clip(np.finfo(float).tiny), 0)
        normalized: Floats = probabilities / probabilities.sum(axis=1, keepdims=True)
        return normalized

    def predict(self, X: Any) -> Any:
        """Return the most probable of ``classes_`` for each text."""
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.one_d_array = tags.input_tags.string = True
        return tags


def _to_texts(X: Any) -> Any:
    """Return a 1-D object array. One column, as a ``ColumnTransformer`` gives, is accepted too."""
    texts = np.asarray(X, dtype=object)
    if texts.ndim == 0 or texts.shape[1:] not in ((), (1,)):
        raise InputError(
            "X must be a list, Series or single column of raw texts, but is a "
            f"{type(X).__name__} of shape {getattr(X, 'shape', texts.shape)}."
        )
    return texts.ravel()


def _name_classes(classes: Any) -> list[str]:
    """Return the labels as strings, or numbered names if training would merge or drop any."""
    names = list(map(str, classes))
    keys = {unicodedata.normalize("NFKC", name).casefold().removesuffix(".0") for name in names}
    is_literal = all(name.isprintable() and name == name.strip() for name in names)
    if is_literal and len(keys - {"", NO_CLASS}) == len(names):
        return names
    return [f"class_{index}" for index in range(len(names))]
