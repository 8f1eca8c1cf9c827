"""HTML summaries for notebooks. Every value is escaped, as in the report."""

from typing import TYPE_CHECKING, Any

import numpy as np

from textcls_spark.inference.predictor import Predictor

if TYPE_CHECKING:
    from textcls_spark.schemas.commands import EvaluationResult

MAX_DISPLAYED_CLASSES = 50


class DisplayedEstimate(dict[str, Any]):
    """A ``CorpusEstimate`` that a notebook displays as a table."""

    def _repr_html_(self) -> str:
        return _render_summary("estimate.html", estimate=self)


def render_model(model: Predictor, test_scores: "EvaluationResult | None") -> str:
    thresholds = np.broadcast_to(model.threshold, len(model.classes))
    return _render_summary(
        "model.html",
        model=model,
        test_scores=test_scores,
        thresholds=thresholds.tolist() if thresholds.any() else None,
    )


def _render_summary(name: str, **values: object) -> str:
    from textcls_spark.report.page import get_environment

    template = get_environment("en").get_template(f"notebook/{name}")
    return template.render(**values, max_classes=MAX_DISPLAYED_CLASSES)
