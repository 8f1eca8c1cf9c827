"""A nightly report with every section, for arbitrary class names and text."""

from collections import Counter

import numpy as np

from textcls_spark.stages.evaluate import summarize_outcomes


def make_synthetic_report(classes, text="昨晚的比赛"):
    rng = np.random.default_rng(0)
    outcomes = Counter({(name, name): 40 for name in classes})
    for true_label, predicted_label in rng.choice(classes, (6 * len(classes), 2)).tolist():
        outcomes[true_label, predicted_label] += 1
    outcomes[classes[0], None] = 3
    shares = dict(zip(classes, rng.dirichlet([5] * len(classes)).tolist(), strict=True))
    row = {"id": text[:20], "text": text, "label": classes[0]}
    return {
        "date": "2027-01-04",
        "version": "v2",
        "engine": "Spark",
        "resumed": ["train"],
        "verdict": {
            "outcome": "refused",
            "summary": "v2 was stored but not promoted.",
            "reasons": [f"It has lost the classes {classes[-1]}."],
            "warnings": ["The gate has few rows."],
            "serving": "v1",
        },
        "gate": make_gate_record(classes),
        "scores": summarize_outcomes(outcomes) | {"source": "test"},
        "coverage": {
            "source": "test",
            "points": [
                {
                    "confidence": threshold,
                    "coverage": 1 - threshold**2,
                    "precision": 0.72 + 0.3 * threshold,
                }
                for threshold in np.linspace(0, 0.92, 20).tolist()
            ],
        },
        "drift": {
            "since": "2027-01-03",
            "distance": 0.04,
            "class_shares": {
                name: {"before": 1 / len(classes), "after": share} for name, share in shares.items()
            },
            "statuses": {"off_topic": {"before": 0.01, "after": 0.05}},
            "mean_confidence": {"before": 0.9, "after": 0.8},
        },
        "labeling": {
            "rows": 10_000_000,
            "statuses": {"labeled": 9_000_000, "off_topic": 1_000_000},
            "labels": {name: round(9e6 * share) for name, share in shares.items()},
            "skipped": [],
            "output": "hdfs:///labels/2027-01-04",
        },
        "suspects": [
            row | {"suggested_label": classes[1], "reason": None, "noise_score": 0.9, "weight": 0.1}
        ],
        "label_next": [row | {"runner_up": classes[1], "confidence": 0.4}],
        "timings": {"Segment": 12.5, "Fit": 130, "Label": 4000},
        "model": make_model_record(classes, text[:4], rng),
    }


def make_gate_record(classes):
    scores = {"macro_f1": 0.912, "candidate_macro_f1": 0.85, "low": -0.1, "high": -0.02}
    return {
        "checks": [
            {"name": "above chance", "passed": True, "detail": "Accuracy is above chance."},
            {"name": "not worse", "passed": False, "detail": "The candidate is worse than v1."},
            {"name": "steady", "passed": None, "detail": "There are too few predictions."},
        ],
        "rivals": [{"role": "current", "version": "v1", "rows": 200, "changed": 0.31} | scores],
        "new_classes": classes[:1],
        "lost_classes": [],
    }


def make_model_record(classes, term, rng):
    counts = (100 * np.exp(-(np.linspace(-4, 3, 40) ** 2))).astype(int)
    statistics = {
        "density": 0.04,
        "density_after": None,
        "histogram": counts.tolist(),
        "histogram_after": (counts * 9 // 10).tolist(),
    }
    return {
        "method": "auto",
        "textcls_version": "0.1.0",
        "settings": {"seed": 0, "text": {"user_dict": term, "stopwords": None}},
        "features": {"characters": True, "pairs": False, "vocabulary": 1234},
        "class_sizes": dict.fromkeys(classes, 10),
        "rows": {
            "labeled": {"rows": 50, "used": 47, "rejected": {"no text": 3}, "examples": [term]},
            "unlabeled": {
                "rows": 900,
                "used": 880,
                "duplicates": 20,
                "near_duplicates": 0,
                "rejected": {},
                "examples": [],
            },
        },
        "top_terms": {name: [{"term": term, "weight": 1.0}] * 10 for name in classes},
        "estimate": {"macro_f1": 0.8, "low": 0.7, "high": 0.9, "seeds_only": 0.65, "held_out": 47},
        "loops": [{"name": "teacher", "changed": [0.2, 0.05, 0.01], "stop": "settled"}],
        "audit": {
            "rows": 47,
            "flagged": 1,
            "histogram_edges": np.linspace(-8, 0, 41).tolist(),
            "classes": [
                {"name": name, "documents": 10, "flagged": 1} | statistics for name in classes
            ],
        },
        "topics": [
            {"group": group, "topic": topic, "share": 0.1, "terms": [term] * 10}
            for group in ("shared", "source", "target")
            for topic in range(1, 7)
        ],
        "mapping": rng.uniform(-1, 1, (6, 6)).tolist(),
    }
