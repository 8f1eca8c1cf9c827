"""The default learner's hyperparameters, which every model records.

They were tuned on draws 0 to 2 of the few-label, off-topic and distorted benchmark tasks, with 10
seeds per class. They are not user settings; pass other values to ``fit_default`` for an ablation.
"""

from dataclasses import dataclass

from textcls_spark.learn.features import FEATURE_HYPERPARAMETERS, FeatureHyperparameters
from textcls_spark.learn.teachers.base import Teacher
from textcls_spark.learn.teachers.descriptions import DescriptionHyperparameters
from textcls_spark.learn.teachers.label_propagation import LabelPropagationTeacher
from textcls_spark.learn.teachers.linear import (
    CONTRAST_TEACHER,
    NEIGHBORHOOD_TEACHER,
    LogisticTeacher,
)
from textcls_spark.learn.teachers.self_training import SelfTrainingHyperparameters


@dataclass(frozen=True)
class SampleHyperparameters:
    max_cells: int = 4_000_000  # pool rows times classes; bounds memory when classes are many
    min_pool_rows: int = 100
    retrieved_fraction: float = 0.2  # of the sample, when the pool is larger than the sample
    retrieval_oversampling: int = 6  # the last key searched, over the uniform sample's last key
    max_calibration_rows: int = 400
    max_calibration_fraction: float = 1 / 6  # of the uniform rows
    min_clean_mean_weight: float = 0.95  # below this mean audit weight, the labels count as noisy
    min_seeds_for_single_fold: int = 10_000  # with this many, one held-out fold suffices


@dataclass(frozen=True)
class StackingHyperparameters:
    total_weight: float = 2.0  # the prior mean of the sum of the teacher weights
    weight_difference_precision: float = 12.0  # of the prior on differences between weights
    skew_std: float = 0.6  # the hyperprior on the standard deviation of the log class priors
    skew_hyperprior_weight: float = 0.12  # in classes
    prior_pseudocount: float = 3.0  # pool rows added to each class, which bounds P(k | x) / π_k
    prior_strength: float = 0.01  # 0 with a background column, whose prior it would bias down
    max_cells: int = 100_000  # reference rows times classes
    min_row_limit: int = 2000  # overrides ``max_cells`` when classes are many
    noise_rate_range: tuple[float, float] = 0.03, 0.5


@dataclass(frozen=True)
class SelectionBiasHyperparameters:
    """A difference between seeds and pool must be both significant and large to count."""

    length_bin_count: int = 5
    min_length_distance: float = 0.25  # Kolmogorov-Smirnov, on within-class quantiles
    min_length_statistic: float = 1.95  # the distance times sqrt(n_seeds): p = 0.001
    min_margin_shift: float = 0.06  # of the seeds' mean within-class quantile, from 0.5
    min_margin_z_score: float = 3.0
    min_coverage_evidence: float = 4.0  # log Bayes factor for a part of the pool without seeds
    min_correction_evidence: float = 8.0  # higher, because the correction flattens skewed priors


@dataclass(frozen=True)
class OffTopicHyperparameters:
    """The weights are those of a logistic model of whether the uncovered rows are off-topic.

    It was fitted to 72 tasks of draws 0 to 8, with a higher cost for a false positive.
    """

    min_evidence: float = 2.5  # log Bayes factor for a part of the pool without seeds
    min_rate: float = 0.1  # a lower rate is indistinguishable from outliers within the classes
    intercept: float = -7.85
    log_evidence_weight: float = 0.85
    attachment_weight: float = -10.0
    attachment_range: tuple[float, float] = -0.2, 0.4
    log_affinity_weight: float = -4.85
    affinity_smoothing: float = 0.15  # added to the affinity between classes, which may be near 0
    excess_rate_weight: float = -3.2  # on the rate above one half
    seed_accuracy_weight: float = 8.0  # on a hard task, ambiguous rows look off-topic too
    two_class_null_ratio: float = 0.23  # off-topic over on-topic margin, with no third class
    naive_bayes_smoothing: float = 0.3


@dataclass(frozen=True)
class SourceMixingHyperparameters:
    weight_grid_size: int = 11
    inverse_temperatures: tuple[float, ...] = 0.25, 0.5, 1, 2
    prior_log_odds: float = 3.0  # of a source weight of 1 against 0
    label_noise_rate: float = 0.05  # the fraction of seeds assumed to have a random label
    max_pool_rows: int = 2000
    max_description_weight: float = 0.4  # without seeds, at full agreement with the source
    min_useful_weight: float = 0.2  # a lower weight is reported in a note


@dataclass(frozen=True)
class StudentHyperparameters:
    penalty: float = 0.2
    tolerance: float = 3e-3  # pseudo-labels are too noisy to benefit from a tighter fit
    pretrained_scale: float = 0.5  # of the encoder's features, relative to TF-IDF
    seed_weight: float = 10.0  # relative to an unlabeled row
    target_inverse_temperature: float = 3.0  # converts standardized logits to soft targets
    class_weight_exponent: float = 0.5  # on the inverse priors; keeps rare classes' coefficients
    decision_inverse_temperature: float = 3.0  # makes the softmax approximate the argmax
    prior_exponent: float = 0.9  # below 1: a rare class's misses cost more than its false alarms
    prior_matching_scale: float = 0.3  # below 1 because the class priors are estimates
    known_prior_matching_scale: float = 0.6  # when ``auto.class_shares`` gives them
    lift_weight: float = 0.8  # relative to the model's coefficients
    pool_lift_weight: float = 1.0  # the same, for lifts from the whole pool
    lift_half_weight_frequency: float = 20.0  # the document frequency that halves a term's lift


@dataclass(frozen=True)
class SupervisedHyperparameters:
    classifier: LogisticTeacher = LogisticTeacher()
    logit_adjustment_scale: float = 0.5  # on the log priors: 1 optimizes accuracy, 0 mean recall


@dataclass(frozen=True)
class CentroidHyperparameters:
    """Tuned on 600 classes, each of passages from one long paper."""

    exponent: float = 0.5  # on a class's term sums, so that a few terms do not dominate
    max_terms_per_class: int = 1000
    full_weight_margin: float = 1 / 3  # the relative margin at which a pseudo-label weighs 1
    cosine_scale: float = 50.0  # converts cosines to logits, before temperature scaling
    max_batch_cells: int = 4_000_000
    max_evaluation_cells: int = 10_000_000


@dataclass(frozen=True)
class OneClassHyperparameters:
    """Tuned on draws 0 to 2 of the rare-topic benchmark tasks."""

    ridge_penalty: float = 1.0
    pool_weight: float = 3.0  # of all rows as negatives, relative to the positives
    lift_weight: float = 0.35  # of the term lifts, relative to ridge regression
    negative_lift_weight: float = 0.3
    term_smoothing: float = 0.02
    round_count: int = 3
    max_pseudo_positives: int = 180
    max_pseudo_positive_rate: float = 0.02
    pseudo_positive_weight: float = 0.5  # of the best row; it falls linearly to 0
    target_quantile: float = 0.99  # the teachers' score at which the student's target is 0.5
    target_slope: float = 0.7
    student_penalty: float = 0.01
    cut_quantile: float = 0.25  # of the positives' out-of-fold scores
    cut_pool_quantiles: tuple[float, float] = 0.9, 0.998  # its limits
    default_slope: float = 1.2
    scaling_precisions: tuple[float, float] = 2.0, 0.3  # of the prior on slope and intercept


@dataclass(frozen=True)
class MultiLabelHyperparameters:
    """Tuned on draws 0 and 1 of the multi-label benchmark task."""

    seed_penalty: float = 0.01
    student_penalty: float = 0.05
    tolerance: float = 3e-3
    seed_weight: float = 10.0
    round_count: int = 2
    teacher_weight: float = 1.0  # of the stacked teachers, relative to the model of the seeds
    student_weight: float = 1.5  # the same, of the previous round's student
    inverse_temperature: float = 2.5  # converts standardized scores to pseudo-labels
    default_extra_tags: float = 0.1  # per row, before any labeled row shows the rate
    default_row_count: float = 5.0  # the weight of that default


@dataclass(frozen=True)
class EvaluationHyperparameters:
    min_held_out_seeds: int = 10
    bootstrap_draw_count: int = 400
    max_undetected_off_topic_rate: float = 0.12  # relative to the detected rate
    distillation_margin: float = 0.03  # in macro-F1, between the student and its teachers
    prior_row_count: int = 10  # the weight, in seeds, of a cautious prior on the precision
    max_prior_precision: float = 0.8
    # The stacked teachers' mean confidence on the pool is a second estimate of the precision.
    confidence_row_count: int = 150  # its weight, in seeds
    confidence_scale: float = 0.94
    uncovered_error_rate: float = 0.25  # extra errors in the part of the pool without seeds
    max_uncovered_rate: float = 0.3  # beyond it, that part is mostly ordinary text


@dataclass(frozen=True)
class Hyperparameters:
    # The first teacher is also the baseline that the stacked teachers must not fall below.
    teachers: tuple[Teacher, ...] = (
        LogisticTeacher(),
        NEIGHBORHOOD_TEACHER,
        CONTRAST_TEACHER,
        LabelPropagationTeacher(),
    )
    self_training: SelfTrainingHyperparameters = SelfTrainingHyperparameters()
    descriptions: DescriptionHyperparameters = DescriptionHyperparameters()
    features: FeatureHyperparameters = FEATURE_HYPERPARAMETERS
    sample: SampleHyperparameters = SampleHyperparameters()
    stacking: StackingHyperparameters = StackingHyperparameters()
    selection_bias: SelectionBiasHyperparameters = SelectionBiasHyperparameters()
    off_topic: OffTopicHyperparameters = OffTopicHyperparameters()
    source_mixing: SourceMixingHyperparameters = SourceMixingHyperparameters()
    student: StudentHyperparameters = StudentHyperparameters()
    supervised: SupervisedHyperparameters = SupervisedHyperparameters()
    centroids: CentroidHyperparameters = CentroidHyperparameters()
    one_class: OneClassHyperparameters = OneClassHyperparameters()
    multi_label: MultiLabelHyperparameters = MultiLabelHyperparameters()
    evaluation: EvaluationHyperparameters = EvaluationHyperparameters()
