"""The summary of a nightly run: its outcome, exit status, failure reasons and warnings."""

import shlex

from textcls_spark.gate.result import GateResult
from textcls_spark.nightly_job.promotion import Outcome, PromotionDecision
from textcls_spark.schemas.report import RunSummary

EXIT_STATUSES: dict[Outcome, int] = {"refused": 3, "held": 3, "bad_input": 4}

SUMMARY_TEMPLATES: dict[Outcome, str] = {
    "promoted": "Promoted {candidate}.",
    "unchanged": "{serving} remains current: it was trained on the same inputs.",
    "refused": "Kept {serving}. Check this run's inputs. If the change is intended, override the "
    "gate with `textcls models promote {candidate} --registry {registry}`.",
    "held": "Kept {serving}: a rollback pins it until "
    "`textcls models release --registry {registry}`.",
    "backfill": "Backfilled {date} with {serving}; nothing was promoted.",
    "empty": "The input for {date} has no text; {serving} remains current.",
    "bad_input": "The input for {date} failed a data check, so nothing was trained or labeled. "
    "Repair it and run again, or accept it with `--set nightly.checks.overrule=true`.",
}


def build_summary(
    decision: PromotionDecision, date: str, registry_path: str, data_warnings: list[str]
) -> RunSummary:
    candidate = decision.candidate.version.model.version if decision.candidate else None
    serving = decision.serving_model.version
    gate_warnings = _build_gate_warnings(decision.gate_result) if decision.gate_result else []
    return {
        "outcome": decision.outcome,
        "exit_status": EXIT_STATUSES.get(decision.outcome, 0),
        "summary": SUMMARY_TEMPLATES[decision.outcome].format(
            date=date, registry=shlex.quote(registry_path), candidate=candidate, serving=serving
        ),
        "reasons": decision.failure_reasons,
        "warnings": data_warnings + gate_warnings,
        "candidate": candidate,
        "previous": decision.previous_version,
        "serving": serving,
    }


def _build_gate_warnings(result: GateResult) -> list[str]:
    warnings = []
    comparison = result.comparisons.get("current")
    if comparison is None:  # failed checks do not block the first model
        warnings += result.failure_reasons
    elif comparison.baseline_macro_f1 is None:
        warnings.append(
            "Macro-F1 was not compared, because too few holdout rows are unseen by both models: "
            "label more text, or give a --test of new text."
        )
    if result.new_classes:
        warnings.append(f"New classes: {', '.join(result.new_classes)}.")
    if relabeled_count := result.holdout.relabeled_count:
        warnings.append(
            f"The input labels differ from the frozen labels on {relabeled_count} holdout rows. "
            "If they are corrections, run again with --set nightly.gate.refreeze=true --overwrite."
        )
    return warnings
