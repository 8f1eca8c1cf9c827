from itertools import pairwise

import numpy as np
import pytest

from textcls_spark.config.nightly_settings import GateSettings
from textcls_spark.gate.checks import evaluate_gate
from textcls_spark.gate.comparison import ABSTAINED, GroundTruth, ModelPredictions
from textcls_spark.gate.result import GateResult, HoldoutSummary

CLASSES = tuple("abcdefghij")
CORPUS = np.resize(CLASSES, 2000)
TRUTH = np.resize(CLASSES, 500)
LABELED_SAMPLE = np.resize(CLASSES, 100)
NO_ROWS = TRUTH[:0]


def make_noisy_labels(truth, accuracy, seed):
    """For one ``seed``, raising ``accuracy`` keeps every correct row correct."""
    rng = np.random.default_rng(seed)
    return np.where(rng.random(len(truth)) < accuracy, truth, rng.choice(CLASSES, len(truth)))


def make_predictions(accuracy, truth=TRUTH, seed=0, **fields):
    defaults = {
        "version": f"v{accuracy}",
        "classes": CLASSES,
        "training_size": 10_000,
        "holdout": make_noisy_labels(truth, accuracy, seed),
        "labeled_sample": LABELED_SAMPLE,
        "is_unseen": np.ones(len(truth), bool),
        "corpus_sample": make_noisy_labels(CORPUS, accuracy, seed),
    }
    return ModelPredictions(**defaults | fields)


def get_failed_checks(
    candidate, current, truth=TRUTH, is_frozen=True, labeled_sample=LABELED_SAMPLE, **baselines
):
    ground_truth = GroundTruth(truth, np.full(len(truth), is_frozen), labeled_sample)
    checks = evaluate_gate(
        candidate,
        {"current": current, **baselines},
        ground_truth,
        HoldoutSummary("frozen", len(truth)),
        GateSettings(),
    ).checks
    return {check.name for check in checks if check.passed is False}


def swap_labels(labels):
    return np.select([labels == "a", labels == "b"], ["b", "a"], labels)


def test_equivalent_models_are_rarely_refused():
    refused = [
        get_failed_checks(
            make_predictions(0.9, seed=2 * index), make_predictions(0.9, seed=2 * index + 1)
        )
        for index in range(20)
    ]
    assert sum(map(bool, refused)) <= 2


def test_worse_candidate_is_refused():
    assert get_failed_checks(make_predictions(0.8), make_predictions(0.9)) == {"not worse"}


def test_chance_level_candidate_is_refused_despite_equal_baseline():
    assert get_failed_checks(make_predictions(0), make_predictions(0)) == {"above chance"}


def test_majority_class_predictor_is_at_chance_level():
    truth = np.array(["a"] * 400 + list(CLASSES) * 3)
    majority_model = make_predictions(1, truth, holdout=np.full(len(truth), "a"))
    assert get_failed_checks(majority_model, majority_model, truth) == {"above chance"}


def test_lost_class_is_refused():
    assert get_failed_checks(make_predictions(0.9, classes=CLASSES[1:]), make_predictions(0.9)) == {
        "keeps every class"
    }


def test_significant_gain_lifts_churn_limit():
    assert not get_failed_checks(make_predictions(0.95), make_predictions(0.3))
    assert get_failed_checks(
        make_predictions(0.95, NO_ROWS), make_predictions(0.3, NO_ROWS), NO_ROWS
    ) == {"steady"}


@pytest.mark.parametrize(
    "fault",
    [
        {"corpus_sample": make_noisy_labels(CORPUS, 0, seed=5)},
        {"corpus_sample": swap_labels(CORPUS)},
        {"corpus_sample": np.full(len(CORPUS), ABSTAINED)},
        {"corpus_sample": np.full(len(CORPUS), "new"), "classes": (*CLASSES, "new")},
        {"training_size": 150},
    ],
    ids=["shuffled", "swapped", "all abstained", "all new class", "small training set"],
)
def test_faults_are_detected_without_holdout(fault):
    assert get_failed_checks(
        make_predictions(1, NO_ROWS, **fault), make_predictions(1, NO_ROWS), NO_ROWS
    ) == {"steady"}


def test_shuffled_labels_are_refused_despite_unchanged_scores():
    shuffled = np.random.default_rng(0).permutation(LABELED_SAMPLE)
    assert get_failed_checks(
        make_predictions(0.9), make_predictions(0.9), labeled_sample=shuffled
    ) == {"labels make sense"}


def test_churn_to_new_class_is_exempt():
    before = np.resize(["a", "b"], 1000)
    after = np.where(np.arange(1000) < 450, "new", before)
    current = make_predictions(1, NO_ROWS, classes=("a", "b"), corpus_sample=before)
    candidate = make_predictions(1, NO_ROWS, classes=("a", "b", "new"), corpus_sample=after)
    assert not get_failed_checks(candidate, current, NO_ROWS)


def test_mislabeled_new_rows_are_excluded_from_comparison():
    truth = swap_labels(TRUTH)
    candidate = make_predictions(1, truth, corpus_sample=swap_labels(CORPUS))
    assert get_failed_checks(candidate, make_predictions(1), truth, is_frozen=False) == {"steady"}


def test_new_holdout_rows_can_establish_significant_gain():
    assert not get_failed_checks(make_predictions(0.95), make_predictions(0.4), is_frozen=False)


def test_baseline_training_rows_are_excluded_from_comparison():
    is_seen = np.arange(len(TRUTH)) < 250
    candidate = make_predictions(0.8)
    memorizing_model = make_predictions(
        0.8, holdout=np.where(is_seen, TRUTH, candidate.holdout), is_unseen=~is_seen
    )
    assert not get_failed_checks(candidate, memorizing_model)


def test_cumulative_regression_is_detected_against_best_model():
    def make_predictions_with_errors(error_count):
        labels = np.where(np.arange(len(TRUTH)) < error_count, np.roll(TRUTH, 1), TRUTH)
        return make_predictions(1, holdout=labels)

    models = [make_predictions_with_errors(2 * index) for index in range(8)]
    assert not any(get_failed_checks(new, old) for old, new in pairwise(models))
    assert get_failed_checks(models[-1], models[-2], best=models[0]) == {"no slow decline"}


def test_unscorable_best_model_does_not_block_significant_gain():
    trained_on_holdout = make_predictions(0.3, is_unseen=np.zeros(len(TRUTH), bool))
    assert not get_failed_checks(
        make_predictions(0.95), make_predictions(0.4), best=trained_on_holdout
    )


@pytest.mark.parametrize("truth", [TRUTH, NO_ROWS], ids=["holdout", "no holdout"])
def test_result_round_trips_through_record(truth):
    result = evaluate_gate(
        make_predictions(0.8, truth, classes=(*CLASSES[1:], "new")),
        {"current": make_predictions(0.9, truth), "best": make_predictions(0.95, truth)},
        GroundTruth(truth, np.ones(len(truth), bool), LABELED_SAMPLE),
        HoldoutSummary("frozen", len(truth), added_count=2, relabeled_count=1),
        GateSettings(),
    )
    assert GateResult.from_record(result.to_record()) == result


def test_lucky_baseline_rarely_blocks_equal_models():
    truth = np.resize(CLASSES, 30)

    def make_equal_model(seed):
        return make_predictions(1, truth, holdout=make_noisy_labels(truth, 0.65, seed))

    lucky_model = max(map(make_equal_model, range(20)), key=lambda m: (m.holdout == truth).sum())
    assert (lucky_model.holdout == truth).mean() >= 0.8
    refused = [
        get_failed_checks(make_equal_model(seed), lucky_model, truth) for seed in range(20, 50)
    ]
    assert sum(map(bool, refused)) <= 1


def test_refusal_of_renamed_class_suggests_alias():
    renamed_sample = np.where(LABELED_SAMPLE == "a", "体育", LABELED_SAMPLE)
    result = evaluate_gate(
        make_predictions(1, classes=("体育", *CLASSES[1:])),
        {"current": make_predictions(1)},
        GroundTruth(TRUTH, np.ones(len(TRUTH), bool), renamed_sample),
        HoldoutSummary("frozen", len(TRUTH)),
        GateSettings(),
    )
    assert '`aliases = ["a"]` under `["体育"]` in the --classes file' in result.failure_reasons[0]
