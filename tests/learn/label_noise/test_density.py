"""Class statistics and the density rule match a brute-force reference on both engines."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from tests.support import make_synthetic_training_data
from textcls_spark.learn.label_noise import density
from textcls_spark.learn.label_noise.density import HISTOGRAM_EDGES, ClassVectors, SimilarityMoments
from textcls_spark.learn.label_noise.density_rule import audit_by_density
from textcls_spark.learn.label_noise.hyperparameters import DensityHyperparameters
from textcls_spark.learn.label_noise.results import Reason


def make_data(engine=None, word_count=40, **settings):
    options = {
        "seed_count": 150,
        "pool_size": 1,
        "word_count": word_count,
        "settings": {"audit": settings},
    }
    return make_synthetic_training_data(engine, **options)[0]


def get_class_vectors(data, label):
    sample = ClassVectors.from_documents(data.seeds, data.idf)
    return sample.vectors[sample.labels == label].toarray().astype(float)


def compute_similarities(vectors, reference_size=None):
    """Return cosines to the first ``reference_size`` rows, with NaN on the diagonal."""
    similarities = vectors @ vectors[:reference_size].T
    np.fill_diagonal(similarities, np.nan)
    return similarities


def compute_log_histogram(similarities):
    return np.histogram(np.log(similarities[similarities > 0]).clip(-8, 0), HISTOGRAM_EDGES)[0]


@pytest.mark.parametrize("reference_size", [2048, 20])
def test_statistics_match_brute_force(engine, reference_size):
    data = make_data(engine, panel=reference_size, deviations=0.2)
    detector, record = audit_by_density(data)
    issues = detector(data.seeds)
    assert 0 < issues.flagged.sum() < len(data.seeds)
    for label, actual in enumerate(record["classes"]):
        vectors = get_class_vectors(data, label)
        similarities = compute_similarities(vectors, reference_size)
        log_similarities, compared = np.log(similarities[similarities > 0]), ~np.isnan(similarities)
        limit = log_similarities.mean() - 0.2 * log_similarities.std()
        shares = (similarities < np.exp(limit)).sum(axis=1) / compared.sum(axis=1)
        unflagged = vectors[shares <= 0.5]
        histograms = (
            compute_log_histogram(similarities),
            compute_log_histogram(compute_similarities(unflagged, reference_size)),
        )
        expected = {
            "density": np.nanmean(compute_similarities(vectors)),
            "density_after": np.nanmean(compute_similarities(unflagged)),
            "zero_share": np.mean(similarities[compared] == 0),
            "mean": log_similarities.mean(),
            "deviation": log_similarities.std(),
            "skewness": stats.skew(log_similarities),
            "kurtosis": stats.kurtosis(log_similarities),
            "limit": limit,
            "flagged": len(vectors) - len(unflagged),
            "divergence": stats.entropy(histograms[0] + 0.5, histograms[1] + 0.5),
        }
        assert {name: actual[name] for name in expected} == pytest.approx(expected, abs=1e-5)
        assert actual["histogram"] == histograms[0].tolist()
        np.testing.assert_allclose(issues.noise_scores[data.seeds.labels == label], shares)


def test_interval_limit_is_lower_confidence_bound_of_mean():
    data = make_data(limit="interval")
    similarities = compute_similarities(get_class_vectors(data, 0))[np.triu_indices(50, 1)]
    log_similarities = np.log(similarities[similarities > 0])
    expected = log_similarities.mean() - 1.96 * log_similarities.std() / np.sqrt(
        len(log_similarities)
    )
    assert audit_by_density(data)[1]["classes"][0]["limit"] == pytest.approx(expected, abs=1e-5)


def test_statistics_are_independent_of_chunk_size(monkeypatch):
    data = make_data(deviations=0.2)
    expected = audit_by_density(data)[1]
    monkeypatch.setattr(density, "HYPERPARAMETERS", DensityHyperparameters(max_pairs_per_chunk=120))
    assert audit_by_density(data)[1] == expected


def test_sparse_classes_are_unchecked():
    data = make_data(word_count=4)
    issues = audit_by_density(data)[0](data.seeds)
    assert not issues.flagged.any()
    assert set(issues.reasons) == {Reason.CLASS_TOO_SPARSE}


def test_verified_rows_are_not_flagged():
    data = make_data(deviations=0)
    detector, _ = audit_by_density(data)
    assert detector.rule(data.seeds).flagged.any()
    assert not detector.rule(replace(data.seeds, verified=np.ones(150, bool))).flagged.any()


def test_normality_test_accepts_normal_and_rejects_skewed_samples():
    def passes_normality_test(values):
        return SimilarityMoments(
            len(values), 0, values.mean(), values.std(), stats.skew(values), stats.kurtosis(values)
        ).is_normal

    samples = np.random.default_rng(0).normal(size=(200, 500))
    assert np.mean([passes_normality_test(values) for values in samples]) == pytest.approx(
        0.95**2, abs=0.05
    )
    assert not any(passes_normality_test(np.exp(values / 3)) for values in samples)


def test_summary_has_exact_density_and_nulls_for_empty_class(monkeypatch):
    monkeypatch.setattr(
        density, "HYPERPARAMETERS", DensityHyperparameters(summary_reference_rows=10)
    )
    data = make_data()
    sample = ClassVectors.from_documents(data.seeds, data.idf)
    first, *_, empty = density.summarize_density([*"abcd"], sample, np.zeros(150, bool))["classes"]
    vectors = get_class_vectors(data, 0)
    assert first["density"] == pytest.approx(np.nanmean(compute_similarities(vectors)), abs=1e-6)
    assert first["histogram"] == compute_log_histogram(compute_similarities(vectors[:10])).tolist()
    assert (empty["density"], empty["mean"], empty["normal"]) == (None, None, None)


def test_summary_matches_statistics_computed_per_class():
    data = make_data()
    sample, flagged = ClassVectors.from_documents(data.seeds, data.idf), np.arange(150) % 7 == 0
    before, after = (
        density.compute_class_sums(rows, density.select_reference_samples(rows, 100), 3)
        for rows in (sample, sample.take_rows(~flagged))
    )
    expected = density.build_density_statistics([*"abc"], before, after)["classes"]
    actual = density.summarize_density([*"abc"], sample, flagged)["classes"]
    for actual_entry, expected_entry in zip(actual, expected, strict=True):
        for name, value in expected_entry.items():
            assert actual_entry[name] == pytest.approx(value, abs=1e-5), name
