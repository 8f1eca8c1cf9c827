import numpy as np
import pytest

from textcls_spark.inference.classifiers import compute_class_probabilities
from textcls_spark.learn.default.calibration import fit_temperature_scaling
from textcls_spark.learn.default.evaluation import OutOfFoldPredictions
from textcls_spark.learn.default.hyperparameters import EvaluationHyperparameters


@pytest.mark.parametrize("inverse_temperature", [0.1, 1, 10])
def test_temperature_does_not_change_predictions(inverse_temperature):
    logits = np.random.default_rng(0).standard_normal((200, 5))
    probabilities = compute_class_probabilities(logits, 4, inverse_temperature)
    predictions = np.where(probabilities.sum(axis=1) < 0.5, 4, probabilities.argmax(axis=1))
    np.testing.assert_array_equal(predictions, logits.argmax(axis=1))


@pytest.mark.parametrize("temperature", [0.25, 4])
def test_temperature_scaling_recovers_known_temperature(temperature):
    rng = np.random.default_rng(0)
    logits = 2 * rng.standard_normal((5000, 3))
    y_true = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)  # samples from the softmax
    predictions = OutOfFoldPredictions(temperature * logits, y_true, np.full(3, 1 / 3))
    inverse_temperature, _ = fit_temperature_scaling(
        predictions, temperature * logits, EvaluationHyperparameters()
    )
    assert inverse_temperature == pytest.approx(1 / temperature, rel=0.15)
