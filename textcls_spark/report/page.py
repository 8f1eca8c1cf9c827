"""Render a report as HTML. Every value is escaped, so input text cannot inject markup."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from textcls_spark.metrics.classification import find_top_confusions
from textcls_spark.metrics.score_intervals import compute_macro_f1_interval, compute_wilson_interval
from textcls_spark.report import charts, tables
from textcls_spark.report.filters import FILTERS
from textcls_spark.report.translation import load_catalog
from textcls_spark.schemas.report import NightlyReport, TrainingReport

NIGHTLY_ONLY_KEYS = NightlyReport.__required_keys__ - TrainingReport.__required_keys__


def render_report(report: TrainingReport, language: str = "en") -> str:
    """Render a training or nightly report, omitting the sections that are null.

    A missing required key raises ``UndefinedError`` or ``KeyError``. Templates read optional keys
    with ``get``.
    """
    is_nightly = not NIGHTLY_ONLY_KEYS.isdisjoint(report)
    template = get_environment(language).get_template("page.html")
    return template.render(report=report, is_nightly=is_nightly, language=language)


@cache
def get_environment(language: str) -> Environment:
    environment = Environment(
        loader=PackageLoader("textcls_spark.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= FILTERS | {"translate": load_catalog(language).translate_text}
    environment.globals |= {
        "charts": charts,
        "compute_macro_f1_interval": compute_macro_f1_interval,
        "compute_wilson_interval": compute_wilson_interval,
        "tables": tables,
        "find_top_confusions": find_top_confusions,
    }
    return environment
