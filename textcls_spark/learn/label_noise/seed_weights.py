"""The audit inside training: sample weights and corrected labels for the seeds."""

from typing import NamedTuple

import numpy as np

from textcls_spark.config import Config
from textcls_spark.data.documents import LabeledDocuments
from textcls_spark.learn.features import SampleFeatures
from textcls_spark.learn.label_noise.conflicts import find_conflicting_rows
from textcls_spark.learn.label_noise.detector import fit_label_posteriors, summarize_audit
from textcls_spark.learn.label_noise.hyperparameters import AUDIT_HYPERPARAMETERS
from textcls_spark.learn.label_noise.results import REASON_MESSAGES, LabelIssues, Reason
from textcls_spark.learn.label_noise.shortlist import needs_shortlist
from textcls_spark.numerics.matrices import take_first_k_per_class
from textcls_spark.runtime.array_types import Floats, Ints, Mask
from textcls_spark.schemas.audit import SeedAudit, SeedChange


class SeedWeights(NamedTuple):
    labels: Ints
    weights: Floats
    record: SeedAudit


def compute_seed_weights(
    seeds: LabeledDocuments,
    features: SampleFeatures,
    class_names: tuple[str, ...],
    config: Config,
    held_out: Mask | None = None,
) -> SeedWeights:
    """Down-weight seeds of low P(correct label); relabel them if ``audit.repair`` is "relabel".

    Seeds in ``held_out`` get weight 0 and do not affect the other weights. If ``held_out`` is
    given, the record holds no statistics.
    """
    repair, hyperparameters = config.audit.repair, AUDIT_HYPERPARAMETERS.seed_weights
    training_mask = np.ones(len(seeds), bool) if held_out is None else ~held_out
    if repair == "off" or not len(seeds):
        return SeedWeights(seeds.labels, training_mask.astype(np.float32), {"repair": "off"})

    training = seeds[training_mask]
    conflicts = training[find_conflicting_rows(training)]
    tfidf = features.tfidf[: len(seeds)]
    use_shortlist = needs_shortlist(len(seeds), len(features), len(class_names))
    posteriors, model = fit_label_posteriors(
        seeds, tfidf if use_shortlist else features, len(class_names), conflicts, training_mask
    )
    issues = posteriors.find_issues(config.audit.threshold)
    label_quality = np.where(training_mask, 1 - np.nan_to_num(issues.noise_scores), -1)
    protected = _select_protected_seeds(
        label_quality, seeds.labels, hyperparameters.protected_seeds_per_class
    )
    confidence = posteriors.states.get_probabilities(issues.suggested_labels)
    relabeled = (issues.suggested_labels != seeds.labels) & (
        confidence > hyperparameters.relabel_threshold
    )
    relabeled &= training_mask & ~protected & (repair == "relabel")
    labels = np.where(relabeled, issues.suggested_labels, seeds.labels)
    # The rows of a conflict share one text, so their weights must sum to at most about 1.
    full_weight_probability = np.where(
        posteriors.has_conflict, 1, hyperparameters.full_weight_probability
    )
    weights = np.select(
        [~training_mask, protected, relabeled],
        [0, 1, confidence],
        np.minimum(label_quality / full_weight_probability, 1),
    ).astype(np.float32)
    if held_out is not None:
        return SeedWeights(labels, weights, {})

    record: SeedAudit = {
        "repair": repair,
        "rows": len(seeds),
        "flagged": int(issues.flagged.sum()),
        "relabelled": int(relabeled.sum()),
        "unchecked": int(np.isnan(issues.noise_scores).sum()),
        "changes": _list_seed_changes(seeds, issues, class_names, labels, weights),
        **summarize_audit(posteriors, model, issues.flagged, tfidf, class_names),
    }
    return SeedWeights(labels, weights, record)


def _select_protected_seeds(label_quality: Floats, labels: Ints, count: int) -> Mask:
    order = np.lexsort((-label_quality, labels))
    protected = np.zeros(len(labels), bool)
    protected[take_first_k_per_class(labels, order, count)] = True
    return protected


def _list_seed_changes(
    seeds: LabeledDocuments,
    issues: LabelIssues,
    class_names: tuple[str, ...],
    training_labels: Ints,
    weights: Floats,
) -> list[SeedChange]:
    """List the flagged and conflicting seeds, by descending noise score."""
    rows = np.flatnonzero(issues.flagged | (issues.reasons == Reason.LABEL_CONFLICT))
    suggested = issues.suggested_labels
    has_suggestion = suggested != seeds.labels
    return [
        {
            "key": f"{seeds.keys[row]:016x}",
            "label": class_names[seeds.labels[row]],
            "noise_score": round(float(issues.noise_scores[row]), 4),
            "suggested_label": class_names[suggested[row]] if has_suggestion[row] else None,
            "reason": REASON_MESSAGES[issues.reasons[row]],
            "trained_as": class_names[training_labels[row]],
            "weight": round(float(weights[row]), 4),
        }
        for row in rows[np.argsort(-issues.noise_scores[rows], kind="stable")]
    ]
