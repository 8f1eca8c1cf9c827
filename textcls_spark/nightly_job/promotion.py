"""Evaluate the candidate against the registry's baselines, and promote it if it passes."""

import hashlib
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Literal

import numpy as np
import pyarrow as pa

from textcls_spark.errors import MissingRandomRowsError
from textcls_spark.gate.checks import evaluate_gate
from textcls_spark.gate.comparison import GroundTruth
from textcls_spark.gate.holdout import EMPTY_HOLDOUT_ROWS
from textcls_spark.gate.result import GateResult, HoldoutSummary
from textcls_spark.inference.predictor import Predictor
from textcls_spark.nightly_job.candidate import Candidate, load_or_train_candidate
from textcls_spark.nightly_job.model_version import ModelVersion
from textcls_spark.nightly_job.run import NightlyRun, is_superseded
from textcls_spark.registry.registry import Registry
from textcls_spark.runtime.progress import time_step
from textcls_spark.stages.label import get_min_confidence

Outcome = Literal["promoted", "unchanged", "refused", "held", "backfill", "empty", "bad_input"]


@dataclass(frozen=True)
class PromotionDecision:
    outcome: Outcome
    serving_model: Predictor  # labels this run's input
    previous_version: str | None  # current before this run
    candidate: Candidate | None = None
    gate_result: GateResult | None = None
    failure_reasons: list[str] = field(default_factory=list)


def decide_promotion(
    run: NightlyRun, registry: Registry, sample_texts: pa.Array, may_promote: bool
) -> PromotionDecision:
    """Train or load the candidate, evaluate the gate, and promote the candidate if it passes.

    If another writer changes the registry state first, the gate is evaluated again on that state.
    """
    load_version = cache(partial(ModelVersion.load, registry.versions))
    current_version = registry.read_state().current
    current = load_version(current_version) if current_version else None
    candidate = load_or_train_candidate(run, registry.versions, current)
    model = candidate.version.model
    while True:
        state = registry.read_state()
        if state.current == model.version:
            return _restore_decision(run, registry, candidate)
        baselines = {"current": load_version(state.current)} if state.current else {}
        if state.best and state.best != state.current:
            with registry.damaged_files.skip_if_damaged(registry.get_path("versions", state.best)):
                baselines["best"] = load_version(state.best)
        has_best = state.best in [baseline.model.version for baseline in baselines.values()]
        with time_step("Gate"):
            result = _compare_with_baselines(run, candidate, baselines, sample_texts)
        # Failed checks do not block the first model.
        reasons = result.failure_reasons + _check_target_precision(run, model) if baselines else []
        registry.write_decision(
            model.version,
            {
                "date": str(run.date),
                "previous": state.current,
                "gate": result.to_record(),
                "objections": reasons,
                "macro_f1": result.macro_f1,
            },
        )

        make_decision = partial(
            PromotionDecision,
            previous_version=state.current,
            candidate=candidate,
            gate_result=result,
            failure_reasons=reasons,
        )
        fallback_model = baselines["current"].model if baselines else model
        if not may_promote or is_superseded(run.date, state):
            return make_decision("backfill", fallback_model)
        if state.pinned or reasons:
            return make_decision("held" if state.pinned else "refused", fallback_model)
        # Both calls raise, before the promotion, if labeling with this model would fail.
        get_min_confidence(model, run.context.config.label)
        run.open_output(model.version)
        is_new_best = result.is_new_best or not has_best
        promoted_state = state.apply_promotion(model.version, "nightly", is_new_best)
        if registry.compare_and_set_state(promoted_state):
            return make_decision("promoted", model)


def _compare_with_baselines(
    run: NightlyRun,
    candidate: Candidate,
    baselines: dict[str, ModelVersion],
    sample_texts: pa.Array,
) -> GateResult:
    """Predict the holdout and both samples with every model, and evaluate the gate."""
    config, holdout, labeled_sample = run.context.config, candidate.holdout, run.labeled_sample
    frozen_rows = baselines["current"].holdout_rows if baselines else EMPTY_HOLDOUT_ROWS
    frozen_texts = set(frozen_rows["text"].to_pylist())
    is_frozen = [
        bool(run.test) or text in frozen_texts for text in holdout.rows["text"].to_pylist()
    ]
    truth = GroundTruth(
        holdout=np.array(holdout.rows["label"].to_pylist(), np.str_),
        is_frozen=np.array(is_frozen, bool),
        labeled_sample=np.array(labeled_sample["label"].to_pylist(), np.str_),
    )
    texts = holdout.rows["text"], labeled_sample["text"], sample_texts, holdout.related_texts
    aliases = run.context.taxonomy.aliases
    return evaluate_gate(
        candidate.version.predict_for_gate(*texts, aliases),
        {role: baseline.predict_for_gate(*texts, aliases) for role, baseline in baselines.items()},
        truth,
        HoldoutSummary(
            run.holdout_source,
            len(holdout.rows),
            holdout.added_count,
            holdout.relabeled_count,
            _compute_digest(holdout.rows),
        ),
        config.nightly.gate,
    )


def _compute_digest(rows: pa.RecordBatch) -> str:
    columns = rows["text"].to_pylist(), rows["label"].to_pylist()
    return hashlib.sha256(ascii(columns).encode()).hexdigest()[:6]


def _check_target_precision(run: NightlyRun, model: Predictor) -> list[str]:
    """Return a failure reason if no confidence threshold reaches ``label.target_precision``."""
    precision = run.context.config.label.target_precision
    try:
        model.get_confidence_threshold(None, precision)
    except MissingRandomRowsError as error:
        return [f"The candidate cannot keep the target precision. {error}"]
    return []


def _restore_decision(
    run: NightlyRun, registry: Registry, candidate: Candidate
) -> PromotionDecision:
    """Return the decision for a candidate that is already current.

    If a run for the same date promoted it, repeat that run's decision, so that reruns agree.
    """
    model = candidate.version.model
    stored = registry.read_decision(model.version)
    if registry.read_state().action == "nightly" and stored.get("date") == str(run.date):
        result = GateResult.from_record(stored["gate"])
        return PromotionDecision("promoted", model, stored["previous"], candidate, result)
    return PromotionDecision("unchanged", model, model.version, candidate)
