import pytest

from textcls_spark.report import charts, tables


@pytest.mark.parametrize(("low", "high"), [(0, 1), (0.9, 1), (0.37, 1), (0, 0), (3, 12_345)])
def test_axis_covers_range_with_few_ticks(low, high):
    axis = charts.Axis.from_range(low, high)
    assert 0 <= axis.to_position(low) <= axis.to_position(high) <= 100
    assert 2 <= len(axis.ticks) <= 7


def test_histogram_path_is_scaled_from_baseline():
    assert charts.build_histogram_path([0, 4, 1, 0], 4) == (
        "M0,100V100.0H25.0V0.0H50.0V75.0H75.0V100.0H100.0V100Z"
    )


def test_operating_points_maximize_coverage_per_target_precision():
    pairs = [(0.1, 0.97), (0.3, 0.89), (0.5, 0.91), (0.8, 0.85), (1.0, 0.7)]
    points = tables.select_operating_points([{"coverage": x, "precision": y} for x, y in pairs])
    assert [point["coverage"] for point in points] == [1.0, 0.8, 0.5, 0.1]
