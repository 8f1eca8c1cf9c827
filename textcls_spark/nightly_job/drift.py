"""Prediction drift between the input samples of two nightly runs."""

import datetime
import re
from collections import defaultdict
from collections.abc import Mapping

from textcls_spark.registry.json_files import read_json
from textcls_spark.registry.registry import Registry
from textcls_spark.schemas.report import Change, CorpusSummary, Drift

REPORT_FILE_PATTERN = re.compile(r"(\d{4}-\d\d-\d\d)\.json")  # excludes backfill reports


def compute_drift_since_last_report(
    registry: Registry, date: datetime.date, corpus: CorpusSummary, aliases: Mapping[str, str]
) -> Drift | None:
    """Compare ``corpus`` with the latest run before ``date`` that labeled any text."""
    for name in reversed(registry.storage.list_names(registry.get_path("reports"))):
        if (match := REPORT_FILE_PATTERN.fullmatch(name)) and match[1] < str(date):
            path = registry.get_path("reports", name)
            with registry.damaged_files.skip_if_damaged(path):
                report = read_json(registry.storage, path)
                if report["verdict"]["outcome"] != "bad_input" and "corpus" in report:
                    return compute_drift(
                        _rename_classes(report["corpus"], aliases), corpus, since=match[1]
                    )
    return None


def _rename_classes(corpus: CorpusSummary, aliases: Mapping[str, str]) -> CorpusSummary:
    shares: dict[str, float] = defaultdict(float)
    for name, share in corpus["class_shares"].items():
        shares[aliases.get(name, name)] += share
    return {**corpus, "class_shares": shares}


def compute_drift(before: CorpusSummary, after: CorpusSummary, since: str) -> Drift:
    """Match classes by name. ``distance`` is the total variation distance of their shares."""
    class_shares = _pair_shares(before["class_shares"], after["class_shares"])
    return {
        "since": since,
        "distance": sum(abs(pair["after"] - pair["before"]) for pair in class_shares.values()) / 2,
        "class_shares": class_shares,
        "statuses": _pair_shares(before["statuses"], after["statuses"]),
        "mean_confidence": {"before": before["mean_confidence"], "after": after["mean_confidence"]},
    }


def _pair_shares(before: dict[str, float], after: dict[str, float]) -> dict[str, Change]:
    return {
        name: {"before": before.get(name, 0), "after": after.get(name, 0)}
        for name in before | after
    }
