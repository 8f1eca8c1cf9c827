"""Stacking: teacher weights and class priors, estimated jointly from out-of-fold logits.

The model is P(k | x) = softmax(Σ_t a_t S_tk(x) + b_k), where S_t is teacher t's logits. The class
prior π_k is the mean of P(k | x) over the pool. Seeds are sampled per class, so a seed follows

    P(x | k) = P(x) · P(k | x) / π_k

and its likelihood is proportional to P(k | x) / π_k, as in a case-control study. A class whose
seeds occupy a small region of the pool gets a small prior. Regions without seeds are assigned to
the background column, if there is one. A row that was drawn at random from the corpus has the
likelihood P(k | x) itself, which determines the priors directly.

If no row belongs to a class with certainty, every smaller π_k explains its seeds equally well. A
weak regularizer toward the seeds' class frequencies keeps π_k from collapsing to 0.

Shapes: teacher logits are ``(n_rows, n_columns, n_teachers)``. ``parameters`` is a followed by b,
so ``n_parameters = n_teachers + n_columns``.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from textcls_spark.learn.default.hyperparameters import StackingHyperparameters
from textcls_spark.numerics.logits import compute_column_means, softmax
from textcls_spark.runtime.array_types import Floats, Ints, Mask

KNOWN_SKEW_PRECISION = 1e4  # when the user has set the class priors
MAX_ITERATIONS = 30
MAX_LINE_SEARCH_STEPS = 6
MAX_STEP_SIZE = 1.5  # per parameter
LOSS_TOLERANCE = 0.005


@dataclass(frozen=True)
class StackingModel:
    weights: Floats  # a, (n_teachers,)
    biases: Floats  # b, (n_columns,)
    class_priors: Floats  # π, (n_columns,)
    log_evidence: float  # the log-likelihood of the seeds plus the log prior of the skew
    log_prior_stderr: Floats  # of log π, (n_classes,)
    jackknife_logits: Floats  # (n_held_out, n_columns), with each seed left out of a and b

    def predict_logits(self, teacher_logits: Floats) -> Floats:
        return _combine_logits(teacher_logits, self.weights, self.biases)


@dataclass(frozen=True)
class StackingInputs:
    seed_logits: Floats  # out-of-fold teacher logits of the held-out seeds
    y_true: Ints  # (n_held_out,)
    pool_logits: Floats  # teacher logits of a uniform sample of the pool
    expected_priors: Floats  # (n_classes,), unnormalized and without the background column
    priors_are_known: bool
    default_weights: Floats  # (n_teachers,): the prior mean of a
    prior_strength: float  # of the regularizer toward the seeds' class frequencies
    noise_rate: float  # the fraction of seeds assumed to be random rows of the pool
    hyperparameters: StackingHyperparameters = StackingHyperparameters()
    is_random: Mask | bool = False  # (n_held_out,)


class OptimizerState(NamedTuple):
    parameters: Floats
    pool_probabilities: Floats
    seed_probabilities: Floats
    class_priors: Floats
    seed_likelihoods: Floats
    skew: Floats  # (n_classes,): log(class_priors / expected_priors), centered


def fit_stacking_model(inputs: StackingInputs) -> StackingModel:
    """Find the MAP estimate by Fisher scoring, and the skew's precision by empirical Bayes."""
    _, column_count, teacher_count = inputs.pool_logits.shape
    class_count = len(inputs.expected_priors)
    prior_mean, prior_precision = _build_parameter_prior(inputs, column_count)
    initial = prior_mean.copy()
    # With a bias of 0, the background column would have no gradient.
    initial[teacher_count + class_count :] = prior_mean.sum()
    state = _evaluate_parameters(inputs, initial)
    hyperparameters = inputs.hyperparameters
    skew_precision = (
        KNOWN_SKEW_PRECISION if inputs.priors_are_known else hyperparameters.skew_std**-2
    )

    def compute_loss(state: OptimizerState) -> float:
        offset = state.parameters - prior_mean
        penalty = skew_precision * state.skew @ state.skew + offset @ prior_precision @ offset
        return float(penalty / 2 - _compute_log_likelihood(inputs, state))

    for iteration in range(MAX_ITERATIONS):
        seed_gradients, skew_jacobian = _compute_derivatives(inputs, state)
        information = seed_gradients.T @ seed_gradients + prior_precision
        skew_hessian = skew_jacobian.T @ skew_jacobian
        if not inputs.priors_are_known:
            skew_precision = _update_skew_precision(
                skew_precision, state.skew, information, skew_hessian, hyperparameters
            )
        gradient = (
            seed_gradients.sum(axis=0)
            - skew_precision * skew_jacobian.T @ state.skew
            - prior_precision @ (state.parameters - prior_mean)
        )
        hessian = information + skew_precision * skew_hessian
        step = _compute_newton_step(hessian, gradient, state.parameters[:teacher_count])
        trials = (
            _evaluate_parameters(inputs, state.parameters + step / 2**halvings)
            for halvings in range(MAX_LINE_SEARCH_STEPS)
        )
        previous_loss = compute_loss(state)
        state = next((trial for trial in trials if compute_loss(trial) < previous_loss), state)
        if previous_loss - compute_loss(state) < LOSS_TOLERANCE and iteration > 2:
            break
    return _build_model(inputs, state, prior_precision, skew_precision)


def _update_skew_precision(
    precision: float,
    skew: Floats,
    information: Floats,
    skew_hessian: Floats,
    hyperparameters: StackingHyperparameters,
) -> float:
    """One empirical Bayes fixed-point step: effective degrees of freedom over the squared norm."""
    covariance = np.linalg.inv(information + precision * skew_hessian)
    degrees_of_freedom = len(skew) - 1 - precision * np.sum(covariance * skew_hessian)
    hyperprior_weight = hyperparameters.skew_hyperprior_weight
    squared_norm = skew @ skew + hyperprior_weight * hyperparameters.skew_std**2
    return float((degrees_of_freedom + hyperprior_weight) / squared_norm)


def _build_model(
    inputs: StackingInputs, state: OptimizerState, prior_precision: Floats, skew_precision: float
) -> StackingModel:
    """Add the uncertainty estimates, from the Laplace approximation at ``state``."""
    seed_gradients, skew_jacobian = _compute_derivatives(inputs, state)
    information = seed_gradients.T @ seed_gradients + prior_precision
    covariance = np.linalg.inv(information + skew_precision * skew_jacobian.T @ skew_jacobian)
    weights, biases = np.split(state.parameters.astype(np.float32), [inputs.pool_logits.shape[2]])
    skew_penalty = skew_precision * state.skew @ state.skew
    skew_log_prior = ((len(state.skew) - 1) * np.log(skew_precision) - skew_penalty) / 2
    return StackingModel(
        weights,
        biases,
        state.class_priors,
        log_evidence=float(np.log(state.seed_likelihoods).sum() + skew_log_prior),
        log_prior_stderr=np.sqrt(np.einsum("kp,kp->k", skew_jacobian @ covariance, skew_jacobian)),
        jackknife_logits=_compute_jackknife_logits(inputs, state, seed_gradients, covariance),
    )


def _compute_jackknife_logits(
    inputs: StackingInputs, state: OptimizerState, seed_gradients: Floats, covariance: Floats
) -> Floats:
    """Remove each seed's influence on its own logits by a Newton step (infinitesimal jackknife)."""
    influences = seed_gradients @ covariance
    influences /= np.maximum(1 - np.einsum("np,np->n", influences, seed_gradients), 0.5)[:, None]
    parameters = (state.parameters - influences).astype(np.float32)
    weights, biases = np.split(parameters, [inputs.pool_logits.shape[2]], axis=1)
    logits: Floats = np.einsum("nkt,nt->nk", inputs.seed_logits, weights) + biases
    return logits


def _compute_log_likelihood(inputs: StackingInputs, state: OptimizerState) -> float:
    """Return the log-likelihood of the seeds, including the ``prior_strength`` regularizer."""
    regularizer = (_get_prior_strengths(inputs) * np.log(state.class_priors[inputs.y_true])).sum()
    return float(np.log(state.seed_likelihoods).sum() + regularizer)


def _build_parameter_prior(inputs: StackingInputs, column_count: int) -> tuple[Floats, Floats]:
    """Return the mean and the precision matrix of the Gaussian prior on the parameters."""
    mean = np.append(inputs.default_weights, np.zeros(column_count))
    teacher_count = len(inputs.default_weights)
    centering = np.eye(teacher_count) - 1 / teacher_count
    precision = 0.01 * np.eye(len(mean))
    difference_precision = inputs.hyperparameters.weight_difference_precision * centering
    precision[:teacher_count, :teacher_count] += difference_precision + 0.1
    return mean, precision


def _get_prior_strengths(inputs: StackingInputs) -> Floats:
    return np.where(inputs.is_random, 0, np.full(len(inputs.y_true), inputs.prior_strength))


def _get_prior_smoothing(inputs: StackingInputs) -> float:
    return inputs.hyperparameters.prior_pseudocount / len(inputs.pool_logits)


def _combine_logits(teacher_logits: Floats, weights: Floats, biases: Floats) -> Floats:
    weighted_sums = teacher_logits.reshape(-1, len(weights)) @ weights
    return weighted_sums.reshape(teacher_logits.shape[:2]) + biases


def _evaluate_parameters(inputs: StackingInputs, parameters: Floats) -> OptimizerState:
    """Project the teacher weights onto a ≥ 0, and compute the state at the result."""
    weights, biases = np.split(parameters.astype(np.float32), [inputs.pool_logits.shape[2]])
    weights = weights.clip(min=0)
    pool_probabilities = softmax(_combine_logits(inputs.pool_logits, weights, biases))
    seed_probabilities = softmax(_combine_logits(inputs.seed_logits, weights, biases))
    class_priors = compute_column_means(pool_probabilities).astype(np.float64) + 1e-9
    smoothed_priors = class_priors[inputs.y_true] + _get_prior_smoothing(inputs)
    smoothed_priors = np.where(inputs.is_random, 1 / len(class_priors), smoothed_priors)
    lifts = seed_probabilities[np.arange(len(inputs.y_true)), inputs.y_true] / smoothed_priors
    skew = np.log(class_priors[: len(inputs.expected_priors)] / inputs.expected_priors)
    return OptimizerState(
        np.append(weights, biases),
        pool_probabilities,
        seed_probabilities,
        class_priors,
        seed_likelihoods=(1 - inputs.noise_rate) * lifts + inputs.noise_rate,
        skew=skew - skew.mean(),
    )


def _compute_derivatives(inputs: StackingInputs, state: OptimizerState) -> tuple[Floats, Floats]:
    """Return the seeds' log-likelihood gradients and the Jacobian of the skew.

    Their shapes are ``(n_held_out, n_parameters)`` and ``(n_classes, n_parameters)``.
    """
    probabilities, logits, priors = state.pool_probabilities, inputs.pool_logits, state.class_priors
    expected_logits = np.einsum("nk,nkt->nt", probabilities, logits)
    by_weight = np.einsum("nk,nkt->kt", probabilities, logits) - probabilities.T @ expected_logits
    by_bias = np.diag(probabilities.sum(axis=0)) - probabilities.T @ probabilities
    log_prior_jacobian = np.hstack([by_weight, by_bias]) / (len(probabilities) * priors[:, None])

    residuals = -state.seed_probabilities
    residuals[np.arange(len(residuals)), inputs.y_true] += 1
    log_posterior_gradients = np.hstack(
        [np.einsum("nk,nkt->nt", residuals, inputs.seed_logits), residuals]
    )
    log_prior_gradients = log_prior_jacobian[inputs.y_true]
    shrinkage = (priors / (priors + _get_prior_smoothing(inputs)))[inputs.y_true]
    shrinkage = np.where(inputs.is_random, 0, shrinkage)[:, None]
    log_lift_gradients = log_posterior_gradients - shrinkage * log_prior_gradients
    clean_probabilities = (1 - inputs.noise_rate / state.seed_likelihoods)[:, None]
    seed_gradients = (
        log_lift_gradients * clean_probabilities
        + _get_prior_strengths(inputs)[:, None] * log_prior_gradients
    )
    class_jacobian = log_prior_jacobian[: len(state.skew)]
    return seed_gradients, class_jacobian - class_jacobian.mean(axis=0)


def _compute_newton_step(hessian: Floats, gradient: Floats, weights: Floats) -> Floats:
    """Return a clipped ascent step. A weight at 0 stays fixed unless its gradient is positive."""
    is_free = gradient > 0
    is_free[: len(weights)] |= weights > 0
    is_free[len(weights) :] = True
    step = np.zeros(len(gradient))
    step[is_free] = np.linalg.solve(hessian[np.ix_(is_free, is_free)], gradient[is_free])
    return step / max(1.0, float(np.abs(step).max()) / MAX_STEP_SIZE)
