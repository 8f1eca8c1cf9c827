"""Account for the rows and the text that training does not use."""

from collections.abc import Mapping

import numpy as np

from textcls_spark.data.boilerplate_detection import Boilerplate
from textcls_spark.data.deduplication import Selection
from textcls_spark.data.near_duplicates import NearDuplicateGroups
from textcls_spark.data.similarity_search import Role
from textcls_spark.runtime.progress import log
from textcls_spark.schemas.inputs import (
    BoilerplateSummary,
    InputRows,
    NearDuplicateSummary,
    RejectedRows,
)

MAX_EXAMPLES = 5  # for each role


def account_for_rows(
    role: str,
    selection: Selection,
    rejections: RejectedRows,
    groups: NearDuplicateGroups,
    used_count: int,
) -> InputRows:
    row_counts, usable_count = selection.statistics.row_counts, selection.statistics.usable_count
    is_dropped = ~groups.find_kept_rows() & (groups.roles == Role[role.upper()])
    dropped_count, held_out_count = int(is_dropped.sum()), int(groups.is_held_out[is_dropped].sum())
    unusable_count = row_counts.row_count - row_counts.rejected.total() - usable_count
    counts: InputRows = {
        **rejections,
        "empty_or_set_aside": unusable_count + held_out_count,
        "duplicates": usable_count - selection.distinct_count,
        "near_duplicates": dropped_count - held_out_count,
        "over_budget": selection.distinct_count - selection.selected_count,
        "no_known_words": selection.selected_count - dropped_count - used_count,
        "used": used_count,
    }
    exclusion_reason = "labeled or test texts" if role == "unlabeled" else "held out as test texts"
    unused_counts = {
        "rejected": row_counts.rejected.total(),
        "without a text": row_counts.empty_count,
        exclusion_reason: counts["empty_or_set_aside"] - row_counts.empty_count,
        "duplicates": counts["duplicates"],
        "near-duplicates": counts["near_duplicates"],
        "over budget.pool": counts["over_budget"],
        "without known words": counts["no_known_words"],
    }
    reasons = "; ".join(f"{count:,} {name}" for name, count in unused_counts.items() if count)
    if row_counts.row_count:
        usage = f"Using {used_count:,} of {row_counts.row_count:,} {role} rows"
        log.info("%s", f"{usage} (not used: {reasons})" if reasons else usage)
    return counts


def summarize_near_duplicates(groups: NearDuplicateGroups) -> NearDuplicateSummary:
    """List each role's largest groups of more than one distinct row."""
    sizes, roles, keys = groups.count_input_rows(), groups.roles, groups.rows["key"]
    is_group = (np.bincount(groups.roots, minlength=len(sizes)) > 1) & ~groups.is_held_out
    roots = np.flatnonzero(is_group)
    roots = roots[np.lexsort((keys[roots], -sizes[roots]))]
    return {
        "groups": len(roots),
        "held_out_rows": int((groups.is_held_out & (roles != Role.HELD_OUT)).sum()),
        "examples": [
            {"role": role.name.lower(), "key": f"{keys[root]:016x}", "rows": int(sizes[root])}
            for role in Role
            for root in roots[roles[roots] == role][:MAX_EXAMPLES]
        ],
    }


def summarize_boilerplate(
    boilerplate: Boilerplate, selections: Mapping[str, Selection]
) -> BoilerplateSummary:
    shares = {role: share for role, share in boilerplate.word_shares.items() if share.any()}
    return {
        "shingles": len(boilerplate.shingles) // 8,
        "text_shares": {role: round(float((s > 0).mean()), 4) for role, s in shares.items()},
        "word_shares": {role: round(float(s.mean()), 4) for role, s in shares.items()},
        "examples": [
            {"role": role, "key": f"{key:016x}"}
            for role, share in shares.items()
            for key in selections[role].statistics.preview.keys[share > 0][:MAX_EXAMPLES]
        ],
    }
