"""What a model keeps of its labeled rows, so that they are never mistaken for held-out ones."""

from dataclasses import dataclass

from textcls_spark.runtime.array_types import Floats, Keys, Mask


@dataclass(frozen=True)
class TrainingRows:
    """Hashes of texts, and the out-of-fold predictions of the random rows, sorted by key."""

    seed: int  # of the hashes
    keys: Keys  # sorted; every labeled text that the model was trained on
    random_keys: Keys  # (n_random,)
    labels: Mask  # (n_random, n_classes); all false for NO_CLASS
    predictions: Mask  # (n_random, n_classes); all false for an abstention
    probabilities: Floats  # (n_random, n_classes)

    def validate_shapes(self, class_count: int) -> None:
        shapes = {self.labels.shape, self.predictions.shape, self.probabilities.shape}
        if shapes != {(len(self.random_keys), class_count)}:
            raise ValueError(f"its random rows have inconsistent shapes: {shapes}")
