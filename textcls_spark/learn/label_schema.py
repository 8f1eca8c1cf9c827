"""The meaning of the columns of a logit or probability array."""

from dataclasses import dataclass, replace

import numpy as np

from textcls_spark.runtime.array_types import Floats


@dataclass(frozen=True)
class LabelSchema:
    """One column per class, then optionally a background column for text of no class."""

    class_count: int
    has_background: bool = False

    @property
    def column_count(self) -> int:
        return self.class_count + self.has_background

    def with_background(self) -> "LabelSchema":
        return replace(self, has_background=True)

    def select_classes(self, values: Floats) -> Floats:
        """Return the class columns of ``values``, ``(..., column_count)``."""
        return values[..., : self.class_count]

    def get_background_mass(self, probabilities: Floats) -> Floats:
        """Return the background column of ``(..., column_count)``; zeros if there is none."""
        mass: Floats = probabilities[..., self.class_count :].sum(axis=-1)
        return mass

    def pad_logits(self, logits: Floats) -> Floats:
        """Extend axis 1 to ``column_count``. A teacher without off-topic examples scores 0."""
        padding = [(0, 0)] * logits.ndim
        padding[1] = 0, self.column_count - logits.shape[1]
        return np.pad(logits, padding)
