import numpy as np
import pytest

from textcls_spark.learn.default.stacking import StackingInputs, fit_stacking_model


def make_inputs(class_priors, separation=3.0, column_count=3):
    """Teacher 0 is the class indicator times ``separation`` plus noise; teacher 1 is noise."""
    rng = np.random.default_rng(0)

    def draw_logits(labels):
        logits = rng.standard_normal((len(labels), 4, 2)).astype(np.float32)
        logits[np.arange(len(labels)), labels, 0] += separation
        logits[:, 3] = 0
        return logits[:, :column_count].copy()

    labels, pool_labels = np.arange(300) % 3, rng.choice(len(class_priors), 5000, p=class_priors)
    return StackingInputs(
        draw_logits(labels),
        labels,
        draw_logits(pool_labels),
        np.ones(3),
        False,
        np.ones(2),
        0.05,
        0.03,
    )


def test_fit_recovers_class_priors_and_informative_teacher():
    model = fit_stacking_model(make_inputs([0.7, 0.2, 0.1]))
    assert model.class_priors == pytest.approx([0.7, 0.2, 0.1], abs=0.04)
    assert model.weights[0] > 3 * model.weights[1]


def test_background_prior_equals_fraction_of_unseeded_class():
    model = fit_stacking_model(make_inputs([0.2, 0.2, 0.2, 0.4], column_count=4))
    assert model.class_priors[3] == pytest.approx(0.4, abs=0.1)
    assert fit_stacking_model(make_inputs([0.3, 0.3, 0.4], column_count=4)).class_priors[3] < 0.05


def test_class_priors_do_not_collapse_with_weak_teachers():
    assert (
        fit_stacking_model(make_inputs([0.7, 0.2, 0.1], separation=0.5)).class_priors.min() > 0.03
    )
