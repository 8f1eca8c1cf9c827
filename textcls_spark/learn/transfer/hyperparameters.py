"""Hyperparameters of the default domain adaptation.

The source model, the anchored loop and the cluster weight were tuned without target labels on half
of the transfer benchmark: the English reviews dvd to electronics, electronics to video and video to
dvd; the Chinese reviews books to hotels, hotels to computers and computers to books; the newsgroup
tasks comp-sci, rec-talk and sci-talk; and variants with an 80/20 target, a target of two domains
or no domain shift. The other values were tuned on the newsgroup tasks and the Chinese reviews.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class SourceModelHyperparameters:
    penalty: float = 0.1
    tolerance: float = 1e-2
    count_smoothing: float = 1.0  # added to each class's document frequency of a term
    log_count_ratio_exponent: float = 0.5  # 1 is the scaling of NBSVM
    domain_overlap_exponent: float = 0.5  # 0 ignores the target's document frequencies
    fold_count: int = 3  # one fold is held out to estimate the reliability


@dataclass(frozen=True)
class ClusterLoopHyperparameters:
    """Logit weights are relative to that of naive Bayes."""

    max_rounds: int = 20
    source_logit_weight: float = 0.7
    ridge_logit_weight: float = 1.5
    ridge_penalty: float = 3.0  # in units of the mean eigenvalue of the Gram matrix
    class_size_exponent: float = 0.5  # on the prior odds; at 1, large classes dominate
    initial_temperature: float = 10.0  # of the soft targets of the first ridge fit
    initial_uniform_weight: float = 0.2  # smooths the source's profiles, which have weight 1
    # Seeds are few, so their profiles are shrunk strongly toward the target's, then upweighted.
    seed_profile_shrinkage: float = 10.0
    seed_log_profile_weight: float = 3.0


@dataclass(frozen=True)
class AnchoredLoopHyperparameters:
    max_rounds: int = 5
    source_logit_weight: float = 1.0  # relative to naive Bayes
    source_mean_share: float = 0.5  # of the mean logits; naive Bayes supplies the rest
    class_size_exponent: float = 1.0


@dataclass(frozen=True)
class ClusterWeightHyperparameters:
    """Each range maps a statistic, divided by the source's reliability, to a factor in [0, 1]."""

    assortativity_range: tuple[float, float] = 0.8, 1.35
    agreement_range: tuple[float, float] = 0.43, 0.55


@dataclass(frozen=True)
class AdaptationHyperparameters:
    source_model: SourceModelHyperparameters = SourceModelHyperparameters()
    cluster_loop: ClusterLoopHyperparameters = ClusterLoopHyperparameters()
    anchored_loop: AnchoredLoopHyperparameters = AnchoredLoopHyperparameters()
    cluster_weight: ClusterWeightHyperparameters = ClusterWeightHyperparameters()
    pseudo_label_threshold: float = 0.7  # the minimum probability of a pseudo-label
    seed_weight: float = 10.0  # relative to a pseudo-labeled row
    # Weights in the naive Bayes term profile of a class, where the target's profile has weight 1.
    source_profile_weight: float = 0.6
    uniform_profile_weight: float = 1.2


ADAPTATION_HYPERPARAMETERS = AdaptationHyperparameters()
