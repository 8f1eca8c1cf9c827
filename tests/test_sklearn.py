"""The scikit-learn estimator."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import check_classifiers_train, parametrize_with_checks

from tests.support import make_synthetic_texts
from textcls_spark import InputError
from textcls_spark.sklearn import TextClassifier

TEXTS, LABELS = make_synthetic_texts(45, signal=0.8, words_per_class=10)
POOL, POOL_LABELS = make_synthetic_texts(60, seed=1, signal=0.8, words_per_class=10)
NUMERIC_INPUT_CHECKS = (
    "check_classifiers_train",  # run below without its validation part
    "check_complex_data",
    "check_dtype_object",
    "check_estimator_sparse",
    "check_estimators_empty_data_messages",
    "check_estimators_nan_inf",
    "check_fit1d",
    "check_fit2d_predict1d",
    "check_n_features_in",
)


class NumericRowClassifier(TextClassifier):
    """Spells numeric rows as words, because scikit-learn skips its checks for text input."""

    def fit(self, X, y):
        return super().fit(spell_rows(X), y)

    def predict_proba(self, X):
        return super().predict_proba(spell_rows(X))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.one_d_array = True, False
        return tags


def spell_rows(rows):
    def spell_value(column, value, scale):
        number = f"{column}:{scale}:{round(value * scale)}"
        return number.translate(str.maketrans("0123456789:-", "abcdefghijxy"))

    return [
        " ".join(spell_value(*cell, scale) for cell in enumerate(row) for scale in (1, 3, 1000))
        for row in np.asarray(rows, float)
    ]


@parametrize_with_checks([NumericRowClassifier("maxent")])
def test_scikit_learn_checks(estimator, check):
    if getattr(check, "func", check).__name__.startswith(NUMERIC_INPUT_CHECKS):
        pytest.skip("It checks the validation of a numeric matrix.")
    check(estimator)


def test_scikit_learn_training_check():
    class UnvalidatedClassifier(NumericRowClassifier):
        def __sklearn_tags__(self):
            tags = super().__sklearn_tags__()
            tags.no_validation = True
            return tags

    check_classifiers_train("TextClassifier", UnvalidatedClassifier("maxent"))


def test_cross_val_score_of_a_pipeline():
    selector = make_column_transformer(("passthrough", ["body"]))
    pipeline = Pipeline([("select", selector), ("classify", TextClassifier())])
    frame, params = pd.DataFrame({"body": TEXTS, "other": 1}), {"classify__unlabeled": POOL}
    scores = cross_val_score(pipeline, frame, LABELS, cv=2, params=params, error_score="raise")
    assert scores.min() > 0.95
    model = pipeline.fit(frame, LABELS, **params)[-1].model_
    assert (model.classes, model.record["rows"]["unlabeled"]["used"]) == (("c0", "c1", "c2"), 60)


@pytest.mark.parametrize(
    "classes",
    [[10, 2, -1], [1.0, 2.0, 3.0], [True, False, False], ["a", "b", "a|b"], ["", "A", "a"]],
)
def test_predictions_have_the_type_of_y_and_never_abstain(classes):
    y = np.array(classes * 15)
    estimator = TextClassifier("maxent").fit(pd.Series(TEXTS), y)
    predictions = estimator.predict([*POOL, "", None, "unknown"])
    assert predictions.dtype == y.dtype
    assert predictions[:60].tolist() == classes * 20
    assert estimator.predict_proba(["", None, "unknown"]).sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ("one text", LABELS, "X must be"),
        (sparse.eye(45), LABELS, "X must be"),
        (np.ones((45, 2)), LABELS, "X must be"),
        (range(45), LABELS, "must be strings"),
        (TEXTS[1:], LABELS, "44 texts, but y has 45"),
        (TEXTS, [None, *LABELS[1:]], "unlabeled="),
    ],
)
def test_invalid_input_is_rejected(X, y, message):
    with pytest.raises(InputError, match=message):
        TextClassifier().fit(X, y)
