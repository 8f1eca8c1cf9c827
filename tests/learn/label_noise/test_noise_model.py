"""The noise model recovers known label flips from synthetic signals."""

import numpy as np
import pytest

from textcls_spark.learn.label_noise.noise_model import (
    NoiseSignals,
    compute_posterior,
    fit_noise_model,
)

CLASS_COUNT, ROW_COUNT = 5, 4000


def make_synthetic_signals(transitions, off_topic_share=0.0):
    """Return signals from one informative and one random scorer, true states, and noisy labels."""
    rng = np.random.default_rng(0)
    true_states = rng.integers(CLASS_COUNT, size=ROW_COUNT)
    labels = np.array([rng.choice(CLASS_COUNT, p=transitions[state]) for state in true_states])
    true_states[rng.random(ROW_COUNT) < off_topic_share] = CLASS_COUNT
    scores = rng.normal(size=(2, ROW_COUNT, CLASS_COUNT))
    scores[0] += 3.5 * np.eye(CLASS_COUNT + 1, CLASS_COUNT)[true_states]
    outlier_features = rng.normal(size=(ROW_COUNT, 1)) + 3 * (true_states == CLASS_COUNT)[:, None]
    return NoiseSignals(scores, outlier_features), true_states, labels


def make_uniform_transitions(rate):
    return (1 - rate) * np.eye(CLASS_COUNT) + rate * (1 - np.eye(CLASS_COUNT)) / (CLASS_COUNT - 1)


def fit_posterior(signals, labels, verified=None):
    verified = np.zeros(ROW_COUNT, bool) if verified is None else verified
    model = fit_noise_model(signals, labels, verified)
    likelihoods = model.compute_likelihoods(labels, verified)
    return model, compute_posterior(model.predict_states(signals), likelihoods)


@pytest.mark.parametrize("rate", [0, 0.1, 0.3])
def test_recovers_flip_rate_and_true_classes(rate):
    signals, true_states, labels = make_synthetic_signals(make_uniform_transitions(rate))
    model, posterior = fit_posterior(signals, labels)
    assert model.flip_rate == pytest.approx(rate, abs=0.02)
    assert np.mean(posterior.argmax(axis=1) == true_states) > 0.98
    assert model.weights[1] < 0.1 * model.weights[0]
    np.testing.assert_allclose(model.transitions.sum(axis=1), 1)


def test_recovers_asymmetric_transition_matrix():
    transitions = 0.8 * np.eye(CLASS_COUNT) + 0.2 * np.roll(np.eye(CLASS_COUNT), 1, axis=1)
    signals, _, labels = make_synthetic_signals(transitions)
    np.testing.assert_allclose(
        fit_posterior(signals, labels)[0].transitions[:CLASS_COUNT], transitions, atol=0.04
    )


def test_off_topic_rows_are_not_counted_as_flips():
    signals, true_states, labels = make_synthetic_signals(
        make_uniform_transitions(0), off_topic_share=0.1
    )
    model, posterior = fit_posterior(signals, labels)
    assert model.flip_rate < 0.02
    assert model.off_topic_rate == pytest.approx(0.1, abs=0.03)
    assert np.mean((posterior.argmax(axis=1) == CLASS_COUNT) == (true_states == CLASS_COUNT)) > 0.96


def test_verified_labels_override_signals():
    signals, true_states, labels = make_synthetic_signals(make_uniform_transitions(0.2))
    verified = (labels != true_states) & (np.arange(ROW_COUNT) < 100)
    assert (fit_posterior(signals, labels, verified)[1][verified, labels[verified]] > 0.99).all()


def test_posterior_is_invariant_to_signal_scale():
    signals, _, labels = make_synthetic_signals(make_uniform_transitions(0.2))
    rescaled = NoiseSignals(signals.scores * 40 - 7, signals.outlier_features * 0.01 + 3)
    np.testing.assert_allclose(
        fit_posterior(rescaled, labels)[1], fit_posterior(signals, labels)[1], atol=1e-5
    )
