"""How each classifier is stored in a model file.

A key map goes from stored name to field name. The stored names and their order never change: the
order is part of the model version's hash. A field whose value is None is not stored, and loads as
its default.
"""

from textcls_spark.inference.classifiers import (
    CalibratedClassifier,
    CentroidClassifier,
    Classifier,
    LatentClassifier,
    LinearClassifier,
    MultiLabelClassifier,
    TopicClassifier,
)

_LINEAR_KEYS = {"coefficients": "coefficients", "intercept": "intercept"}
_COLUMN_KEYS = {"vocabulary_size": "vocabulary_size", "columns": "columns"}
# The only classes that a file can name, by stored kind.
CLASSIFIERS: dict[str, tuple[type[Classifier], dict[str, str]]] = {
    "linear": (LinearClassifier, _LINEAR_KEYS),
    "calibrated": (
        CalibratedClassifier,
        _LINEAR_KEYS
        | {"classes": "class_count", "sharpness": "inverse_temperature"}
        | {"row_hashes": "row_hashes", "row_inverse_temperatures": "row_inverse_temperatures"},
    ),
    "multi-label": (MultiLabelClassifier, _LINEAR_KEYS | {"thresholds": "thresholds"}),
    "centroid": (
        CentroidClassifier,
        {
            "term_offsets": "term_offsets",
            "class_indices": "class_indices",
            "weights": "weights",
            "class_count": "class_count",
            "inverse_temperature": "inverse_temperature",
        },
    ),
    "topic": (
        TopicClassifier,
        _COLUMN_KEYS | {"sizes": "topic_counts", "topics": "topics"} | _LINEAR_KEYS,
    ),
    "latent": (LatentClassifier, _COLUMN_KEYS | {"projection": "projection"} | _LINEAR_KEYS),
}
CLASSIFIER_KINDS = {classifier: kind for kind, (classifier, _) in CLASSIFIERS.items()}
