"""The checks that a candidate must pass to replace the current model.

There are two baselines: the current model, and the best model promoted so far. The second detects
a cumulative regression whose steps are each too small to be significant.
"""

import json
from itertools import chain

import numpy as np

from textcls_spark.config.nightly_settings import GateSettings
from textcls_spark.gate.comparison import (
    GroundTruth,
    ModelComparison,
    ModelPredictions,
    compute_accuracy_and_chance_level,
    compute_label_macro_f1,
    has_min_support,
)
from textcls_spark.gate.result import Check, GateResult, HoldoutSummary
from textcls_spark.metrics.score_intervals import compute_macro_f1_interval
from textcls_spark.taxonomy import split_tags

MIN_TRAINING_SIZE_RATIO = 0.1  # candidate's training texts over the baseline's


def evaluate_gate(
    candidate: ModelPredictions,
    baselines: dict[str, ModelPredictions],
    truth: GroundTruth,
    holdout: HoldoutSummary,
    settings: GateSettings,
) -> GateResult:
    """Compare ``candidate`` with each baseline and run the applicable checks.

    ``baselines`` has the key "current" unless the registry has no current model, and "best" if the
    best model is a different version.
    """
    comparisons = {
        role: ModelComparison(candidate, baseline, truth) for role, baseline in baselines.items()
    }
    current, best = comparisons.get("current"), comparisons.get("best")
    checks = [check_above_chance(candidate, truth)]
    if current:
        checks += [
            check_class_retention(current),
            check_label_agreement(current),
            check_score_regression(current, settings),
            check_prediction_churn(current, settings),
        ]
    if current and best and (best.has_min_support or not current.has_significant_gain):
        checks.append(check_cumulative_regression(best, settings))

    previous_classes = set(current.baseline.classes if current else candidate.classes)
    macro_f1 = bounds = None
    if len(truth.holdout):
        macro_f1 = compute_label_macro_f1(
            truth.holdout, candidate.holdout, candidate.is_multi_label
        )
        names = (
            [*chain(*map(split_tags, truth.holdout))] if candidate.is_multi_label else truth.holdout
        )
        _, class_sizes = np.unique(names, return_counts=True)
        interval = compute_macro_f1_interval(macro_f1, class_sizes.tolist())
        bounds = interval.low, interval.high
    return GateResult(
        macro_f1=macro_f1,
        macro_f1_bounds=bounds,
        checks=checks,
        comparisons={role: comparison.to_summary() for role, comparison in comparisons.items()},
        new_classes=sorted(set(candidate.classes) - previous_classes),
        lost_classes=sorted(previous_classes - set(candidate.classes)),
        holdout=holdout,
        is_new_best=_is_new_best(best or current),
    )


def check_above_chance(candidate: ModelPredictions, truth: GroundTruth) -> Check:
    name = "above chance"
    y_true, y_pred = truth.holdout[candidate.is_unseen], candidate.holdout[candidate.is_unseen]
    if not has_min_support(y_true, candidate.classes):
        return Check(name, None, f"{len(y_true)} holdout rows are too few to compare with chance.")
    accuracy, chance_level = compute_accuracy_and_chance_level(y_true, y_pred)
    scores = f"{accuracy:.0%} on {len(y_true)} holdout rows, and chance level is {chance_level:.0%}"
    if accuracy > chance_level:
        return Check(name, True, f"Accuracy is {scores}.")
    return Check(name, False, f"Accuracy is not significantly above chance: it is {scores}.")


def check_class_retention(comparison: ModelComparison) -> Check:
    name = "keeps every class"
    if lost := sorted(set(comparison.baseline.classes) - set(comparison.candidate.classes)):
        message = f"The candidate has lost a class of the current model: {', '.join(lost)}."
        for lost_class in lost:
            if successor := comparison.find_successor_class(lost_class):
                table, alias = (
                    json.dumps([text], ensure_ascii=False) for text in (successor, lost_class)
                )
                message += (
                    f" If it was renamed, add `aliases = {alias}` under `{table}` "
                    "in the --classes file."
                )
        return Check(name, False, message)
    return Check(name, True, "The candidate has every class of the current model.")


def check_label_agreement(comparison: ModelComparison) -> Check:
    """Fail if the baseline agrees with the training labels only at chance level.

    Self-training can recover the same clusters from shuffled labels, so the candidate's scores
    do not always reveal them.
    """
    name, baseline = "labels make sense", comparison.baseline
    is_known_class = np.isin(comparison.truth.labeled_sample, baseline.classes)
    y_true = comparison.truth.labeled_sample[is_known_class]
    if not has_min_support(y_true, baseline.classes):
        return Check(name, None, f"{len(y_true)} labeled rows are too few to detect shuffling.")
    agreement, chance_level = compute_accuracy_and_chance_level(
        y_true, baseline.labeled_sample[is_known_class]
    )
    scores = (
        f"current model agrees with {agreement:.0%} of the training labels, "
        f"and chance level is {chance_level:.0%}"
    )
    if agreement > chance_level or comparison.has_significant_gain:
        return Check(name, True, f"The {scores}.")
    return Check(name, False, f"The labels appear to be shuffled: the {scores}.")


def check_score_regression(comparison: ModelComparison, settings: GateSettings) -> Check:
    """Fail if the loss of macro-F1 is significant and exceeds ``settings.tolerance``."""
    name, version, row_count = "not worse", comparison.baseline.version, comparison.row_count
    if not comparison.has_min_support:
        return Check(name, None, f"{row_count} holdout rows are too few to compare macro-F1.")
    gain = comparison.macro_f1_gain
    scores = (
        f"macro-F1 {comparison.candidate_macro_f1:.1%} against "
        f"{comparison.baseline_macro_f1:.1%} on {row_count} holdout rows, "
        f"a difference of {100 * gain.low:+.1f} to {100 * gain.high:+.1f} points"
    )
    if gain.value < -settings.tolerance and comparison.has_significant_loss:
        return Check(name, False, f"The candidate is worse than {version}: {scores}.")
    return Check(name, True, f"The candidate is not significantly worse than {version}: {scores}.")


def check_prediction_churn(comparison: ModelComparison, settings: GateSettings) -> Check:
    """Fail if the predictions or the training size change greatly without a significant gain.

    This check needs no labels, so it also applies when there are too few for a holdout.
    """
    name, candidate, baseline = "steady", comparison.candidate, comparison.baseline
    version, churn = baseline.version, comparison.churn
    if comparison.has_significant_gain:
        message = f"The candidate is significantly better than {version}, so churn is not limited."
        return Check(name, True, message)
    if candidate.training_size < MIN_TRAINING_SIZE_RATIO * baseline.training_size:
        sizes = f"{candidate.training_size:,} against {baseline.training_size:,}"
        cause = f"was trained on far fewer texts than {version} ({sizes})"
    elif candidate.has_labeled_rows and not baseline.has_labeled_rows:
        return Check(name, None, f"{version} had no labeled rows, so churn is not limited.")
    elif churn is None:
        return Check(name, None, "There are too few predictions to measure churn.")
    elif churn > settings.max_changed:
        limit = f"nightly.gate.max_changed is {settings.max_changed:.0%}"
        cause = f"changes {churn:.0%} of the predictions of {version} ({limit})"
    elif classes := comparison.reassigned_classes:
        cause = f"reassigns nearly all documents that {version} labels {', '.join(classes)}"
    else:
        message = f"The candidate changes {churn:.0%} of the predictions of {version}."
        return Check(name, True, message)
    return Check(name, False, f"The candidate {cause}, without a significant gain in macro-F1.")


def check_cumulative_regression(comparison: ModelComparison, settings: GateSettings) -> Check:
    """Compare with the best model: by macro-F1 if the holdout allows it, otherwise by churn."""
    run_check = check_score_regression if comparison.has_min_support else check_prediction_churn
    check = run_check(comparison, settings)
    message = f"{check.message} The baseline is the best model so far."
    return Check("no slow decline", check.passed, message)


def _is_new_best(comparison: ModelComparison | None) -> bool:
    if comparison is None:
        return True
    if comparison.has_min_support:
        return comparison.macro_f1_gain.value >= 0
    # The baseline cannot be scored, so prefer the candidate if it can.
    return has_min_support(comparison.truth.holdout, comparison.candidate.classes)
