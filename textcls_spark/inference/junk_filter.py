"""Detect junk at labeling time: another script, unfamiliar words, or a stored template."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from textcls_spark.runtime.array_types import Floats, Ints, Mask
from textcls_spark.runtime.jit import kernel
from textcls_spark.text.scripts import LATIN, NO_SCRIPT, SCRIPT_COUNT

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The bits of ``term_flags``. Models store them.
IS_WORD, IS_FAMILIAR, IS_COMMON, IN_TEMPLATE = 1, 2, 4, 8
FLAG_COUNT = 4


class JunkReason(IntEnum):
    NONE = 0
    SCRIPT = 1
    VOCABULARY = 2
    TEMPLATE = 3


@dataclass(frozen=True, eq=False)
class JunkFilter:
    """The result for a row depends only on that row. Every threshold is stored in the model."""

    abstains: bool  # False: junk keeps its label, at a low confidence
    native_scripts: Mask  # (SCRIPT_COUNT,) the scripts of the labeled rows
    min_foreign_words: int
    min_latin_share: float  # of a text's words; high, because every language borrows Latin names
    min_foreign_share: float  # for the other scripts
    main_script: int  # only its words are tested for familiarity
    term_flags: Ints  # (n_terms,) uint8
    min_familiar_rate: float
    min_common_rate: float
    z_score: float  # of the upper confidence bounds on those two rates
    template_ends: Ints  # (n_templates,) offsets into the next two arrays
    template_columns: Ints
    template_weights: Floats  # each template's sum to 1
    min_template_recall: float  # the weight of a template's words that a text contains
    min_template_precision: float  # the share of a text's known words that are in the template

    def detect_junk(self, counts: "csr_array", script_counts: Ints) -> Ints:
        """Return a ``JunkReason`` for each row of the ``(n_documents, n_terms)`` ``counts``.

        ``script_counts`` is ``(n_documents, SCRIPT_COUNT)``: each row's words by script.
        """
        flag_counts = np.zeros((FLAG_COUNT, counts.shape[0]), np.float32)
        count_flags(counts.indptr, counts.indices, counts.data, self.term_flags, flag_counts)
        known, familiar, common, in_template = flag_counts
        native, latin, foreign = self._script_groups @ script_counts.T.astype(np.float32)
        reasons = np.zeros(counts.shape[0], np.int8)
        total = native + latin + foreign
        main = script_counts[:, self.main_script].astype(np.float32)
        reasons[
            (2 * main >= native)
            & is_rate_below(familiar, main, self.min_familiar_rate, self.z_score)
            & is_rate_below(common, main, self.min_common_rate, self.z_score)
        ] = JunkReason.VOCABULARY
        reasons[
            (latin + foreign >= self.min_foreign_words)
            & (
                (latin + foreign >= self.min_latin_share * total)
                | (foreign >= np.maximum(self.min_foreign_share * total, self.min_foreign_words))
            )
        ] = JunkReason.SCRIPT
        rows = np.flatnonzero(in_template >= np.maximum(self.min_template_precision * known, 1))
        if len(rows):
            reasons[rows[self._match_templates(counts[rows], known[rows])]] = JunkReason.TEMPLATE
        return reasons

    def validate(self, term_count: int) -> None:
        """Raise ``ValueError`` if an array is inconsistent: the kernels do not check bounds."""
        if self.term_flags.shape != (term_count,) or self.term_flags.dtype != np.uint8:
            raise ValueError(f"its junk filter needs {term_count} uint8 term flags")
        if self.native_scripts.shape != (SCRIPT_COUNT,) or self.native_scripts.dtype != bool:
            raise ValueError(f"its junk filter needs {SCRIPT_COUNT} boolean script flags")
        self._build_templates().check_format()

    @cached_property
    def _script_groups(self) -> Floats:
        """``(3, SCRIPT_COUNT)`` indicators of native, non-native Latin and other scripts."""
        scripts, is_native = np.arange(SCRIPT_COUNT), self.native_scripts
        groups = [is_native, ~is_native & (scripts == LATIN), ~is_native & (scripts != LATIN)]
        return np.asarray(np.array(groups) & (scripts != NO_SCRIPT), np.float32)

    @cached_property
    def _templates_by_term(self) -> "csr_array":
        return self._build_templates().T.tocsr()

    def _build_templates(self) -> "csr_array":
        from scipy.sparse import csr_array

        entries = self.template_weights, self.template_columns, np.append(0, self.template_ends)
        return csr_array(entries, shape=(len(self.template_ends), len(self.term_flags)))

    def _match_templates(self, counts: "csr_array", known_counts: Floats) -> Ints:
        """Return the indices of the rows that match a template."""
        templates = self._templates_by_term
        has_recall = counts.sign() @ templates >= self.min_template_recall
        overlaps = (counts @ templates.sign()).multiply(has_recall).tocoo()
        rows: Ints = overlaps.row
        is_match: Mask = overlaps.data >= self.min_template_precision * known_counts[rows]
        return rows[is_match]


def is_rate_below(successes: Floats, trials: Floats, rate: float, z_score: float) -> Mask:
    """Return where the Wilson upper bound on ``successes / trials`` is below ``rate``."""
    return np.asarray(rate * trials - successes > z_score * np.sqrt(trials * (rate * (1 - rate))))


@kernel
def count_flags(
    row_offsets: Ints, columns: Ints, counts: Floats, term_flags: Ints, flag_counts: Floats
) -> None:
    """Sum each CSR row's ``counts`` by flag, into the ``(FLAG_COUNT, n_rows)`` ``flag_counts``."""
    for row in range(len(row_offsets) - 1):
        known = familiar = common = in_template = 0
        for entry in range(row_offsets[row], row_offsets[row + 1]):
            flags = int(term_flags[np.uintp(columns[np.uintp(entry)])])
            count = int(counts[np.uintp(entry)])
            known += count * (flags & 1)
            familiar += count * (flags >> 1 & 1)
            common += count * (flags >> 2 & 1)
            in_template += count * (flags >> 3 & 1)
        flag_counts[0, row], flag_counts[1, row] = known, familiar
        flag_counts[2, row], flag_counts[3, row] = common, in_template
