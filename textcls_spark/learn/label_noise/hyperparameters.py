"""The hyperparameters of the audit: one frozen dataclass per component.

They were tuned on draws 0-2 of THUCNews, AG News, patent titles, CSL, Sogou, 20 Newsgroups, Fudan,
LIHKG and two review corpora, and on draws 6-8 of the patent titles, at 10 to 100 seeds per class.
The labels were correct, or had uniform, pair or off-topic noise. Memory limits were not tuned.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class SignalHyperparameters:
    ridge_penalty: float = 3.0
    neighbor_count: int = 20  # of the graph among the seeds
    vote_share_smoothing: float = 0.02  # added to a kNN vote share before the logarithm
    naive_bayes_smoothing: float = 0.1
    pseudo_label_inverse_temperature: float = 2.5  # applied to standardized ridge scores


@dataclass(frozen=True)
class NoiseModelHyperparameters:
    em_iterations: int = 20
    max_newton_step: float = 1.0  # in any one weight
    max_outlier_z_score: float = 3.0  # a larger value, as from a near-duplicate, would dominate
    # From a lower initial rate, EM explains flips to a single class as an uncertain class boundary.
    initial_flip_rate: float = 0.2
    # Below the lower bound, no signal could outweigh the only wrong label of an input.
    flip_rate_bounds: tuple[float, float] = 0.01, 0.6
    # Candidate Dirichlet concentrations of a class's flips, from a single destination to uniform.
    flip_concentrations: tuple[float, ...] = 0.1, 0.3, 1, 3, 10, 30, 100
    # The split normal prior of the sum of the scorers' weights, which is an inverse temperature.
    # The mode is lower for two classes, where a misprediction can only be the other class.
    weight_sum_mode: float = 3.2
    binary_weight_sum_mode: float = 2.4
    precision_below_mode: float = 10.0
    precision_above_mode: float = 2.0
    off_topic_margin: float = 4.0  # prior margin of the median top class logit over off-topic
    label_pseudocount: float = 0.5  # added to each class's count of labels
    clean_pseudocount: float = 15  # pseudo-rows with a correct label
    flip_rate_pseudocount: float = 50  # pseudo-rows per class that flip at the overall rate
    offset_pseudocount: float = 20  # pseudo-rows per class that agree with its current offset


@dataclass(frozen=True)
class AveragingHyperparameters:
    free_precision_below_mode: float = 0.3  # replaces ``precision_below_mode`` in the free model
    # Of the sharp model against the free one. It includes the free model's Occam factor. A larger
    # value finds more flips among 10 seeds per class, and flags correct seeds of a hard task.
    sharp_log_odds: float = 1.0
    binary_sharp_log_odds: float = 0.0  # with two classes, the likelihoods hardly differ
    max_rows: int = 10_000  # more rows outweigh either prior, so one model suffices


@dataclass(frozen=True)
class ShortlistHyperparameters:
    """Tuned on synthetic classes, and on Sogou with documents as classes and passages as seeds."""

    # The shortlist replaces the dense model above this class count and either cell limit.
    max_dense_classes: int = 256
    max_dense_seed_cells: int = 4_000_000  # seeds times classes
    max_dense_sample_cells: int = 10_000_000  # seeds and pool rows, times classes
    candidate_count: int = 32  # per row, besides its label
    fold_count: int = 10
    max_classes_per_term: int = 256  # a term keeps the centroids in which it has the most weight
    max_chunk_cells: int = 2_000_000  # rows times classes that are scored at once
    weight_precision: float = 1.0  # of the zero-mean normal prior of each feature weight
    label_pseudocount: float = 0.5  # added to each class's count of labels
    clean_pseudocount: float = 15  # pseudo-rows with a correct label
    confidence_reward: float = 0.3  # log prior per row and unit of P(nearest class)
    agreement_exponent: float = 2.0  # the reward is scaled by agreement to this power
    initial_weight: float = 1.0  # of each standardized feature
    initial_flip_rate: float = 0.2
    flip_rate_bounds: tuple[float, float] = 0.001, 0.6
    max_iterations: int = 100  # of L-BFGS


@dataclass(frozen=True)
class DetectorHyperparameters:
    min_class_rows: int = 5  # a smaller class has too few rows to identify an outlier
    unresolved_conflict_score: float = 0.5  # the noise score of a conflict that cannot be checked
    min_agreement: float = 0.5  # a lower Cohen's kappa of labels and predictions adds a note
    max_flip_rate_gap: float = 0.05  # a note is added if a plausible model's rate is higher by more
    min_plausible_probability: float = 0.1  # the posterior probability of a plausible model


@dataclass(frozen=True)
class SeedWeightHyperparameters:
    # A seed keeps a weight of 1 from this P(correct label). Mildly doubted seeds are mostly hard,
    # correct examples, and down-weighting them cost up to 3 points on the patent titles.
    full_weight_probability: float = 0.6
    relabel_threshold: float = 0.8  # the posterior above which "relabel" changes a label
    protected_seeds_per_class: int = 3  # the most reliable seeds keep their label and weight 1


@dataclass(frozen=True)
class CorpusAuditHyperparameters:
    max_driver_cells: int = 10_000_000  # rows times classes on the driver, in the dense model
    max_chunk_cells: int = 1_000_000  # the same limit for one chunk on an executor
    student_penalty: float = 0.3


@dataclass(frozen=True)
class DensityHyperparameters:
    # Log similarity is undefined for a pair with no term in common. Above this fraction of such
    # pairs, its moments do not represent the class.
    max_zero_share: float = 0.25
    max_pairs_per_chunk: int = 1 << 21
    summary_reference_rows: int = 100  # reference sample size per class in ``summarize_density``
    histogram_pseudocount: float = 0.5  # per bin, in the KL divergence


@dataclass(frozen=True)
class AuditHyperparameters:
    signals: SignalHyperparameters
    noise_model: NoiseModelHyperparameters
    averaging: AveragingHyperparameters
    shortlist: ShortlistHyperparameters
    detector: DetectorHyperparameters
    seed_weights: SeedWeightHyperparameters
    corpus: CorpusAuditHyperparameters
    density: DensityHyperparameters


AUDIT_HYPERPARAMETERS = AuditHyperparameters(
    SignalHyperparameters(),
    NoiseModelHyperparameters(),
    AveragingHyperparameters(),
    ShortlistHyperparameters(),
    DetectorHyperparameters(),
    SeedWeightHyperparameters(),
    CorpusAuditHyperparameters(),
    DensityHyperparameters(),
)
