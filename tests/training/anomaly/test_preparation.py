import numpy as np
import pytest

from smr_edge.core.errors import InputError
from smr_edge.tables.table import Table
from smr_training.anomaly.preparation import prepare
from smr_training.columns import sensor_columns


def prepared(**columns):
    table = Table("test", columns)
    return prepare(table, sensor_columns(table, None))


def test_outliers_and_short_gaps_become_the_mean_of_their_neighbours():
    clean = np.linspace(0, 1, 100)
    dirty = clean.copy()
    dirty[[20, 21]], dirty[50] = -500, np.nan
    result = prepared(a=dirty)
    np.testing.assert_allclose(result.values[0][:, 0], clean)
    assert (result.outliers, result.filled) == (2, 3)


IRREGULAR = np.array([100, 230, 700, 790, 1300, 1850])


@pytest.mark.parametrize(
    ("starts", "rows", "fixed_number", "both_channels", "outliers"),
    [
        (np.arange(100, 2000, 300), 1, True, False, 0),  # regular
        (IRREGULAR, 5, False, False, 0),  # each lasts
        (IRREGULAR, 1, False, True, 0),  # another channel shows it too
        (IRREGULAR, 1, False, False, 6),  # spikes
        (IRREGULAR, 5, True, True, 60),  # a marker for a lost link
        (IRREGULAR[:2], 5, False, False, 10),  # too rare to tell
    ],
)
def test_recurring_healthy_events_are_not_outliers(starts, rows, fixed_number, both_channels, outliers):
    values = np.random.default_rng(0).normal(size=(2, 2000))
    during = (starts[:, None] + np.arange(rows)).ravel()
    for column in values[: 1 + both_channels]:
        column[during] = 50 if fixed_number else 50 + column[during]
    assert prepared(a=values[0], b=values[1]).outliers == outliers


def test_an_outage_is_no_outlier():
    power = 100 + np.sin(np.arange(1000))
    power[500:530] = 0
    assert np.array_equal(prepared(power=power).values[0][:, 0], power)


def test_a_long_gap_in_values_or_in_time_ends_a_stretch():
    a, times_s = np.sin(np.arange(100)), np.arange(100.0)
    a[20:40] = np.nan
    times_s[70:] += 50
    result = prepared(a=a, time_s=times_s)
    assert [len(stretch) for stretch in result.values] == [20, 30, 30] and result.dropped_rows == 20


def test_mixed_rates_go_down_to_the_slowest():
    minutes = np.arange(601)
    result = prepared(time_s=minutes * 60, fast=minutes / 2, slow=np.where(minutes % 60, np.nan, minutes / 4))
    assert result.period_s == 3600
    assert result.values[0].tolist() == [[hour * 30, hour * 15] for hour in range(11)]


def test_labels_and_row_counters_are_not_sensors():
    table = Table("test", {"n": np.arange(9), "a": np.ones(9), "Anomaly": np.zeros(9), "run": np.ones(9)})
    assert sensor_columns(table, None) == ["a"]


def test_a_column_that_would_cost_most_rows_is_named():
    with pytest.raises(InputError, match="chiefly of 'b'"):
        prepared(a=np.ones(100), b=np.where(np.arange(100) < 10, 1.0, np.nan))
