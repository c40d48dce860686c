import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smr_edge.config.diagnosis import DiagnosisConfig
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Quality
from smr_edge.diagnosis.validation.validator import Validator
from support.pipework import CONFIG, FLOW, HEAD, PLANT, SPEED, VALVE, frames, healthy

DEFAULT = DiagnosisConfig()


def validate(values, config=DEFAULT, period_s=0.1, missing=Quality.MISSING):
    validator = Validator(PLANT, config, period_s)
    return [validator.step(frame) for frame in frames(values, period_s, missing)]


def failed(readings):
    return {fact.subject for each in readings for fact in each.facts}


@pytest.mark.parametrize("repeats", [1, 10])
def test_healthy_values_pass_unchanged_however_often_they_are_renewed(repeats):
    values = healthy(600 // repeats).repeat(repeats, axis=0)
    readings = validate(values, CONFIG)
    assert np.array_equal([each.values for each in readings], values)
    assert not failed(readings)


@pytest.mark.parametrize("reading", [-3.0, 103.0])
def test_out_of_range_is_withheld_at_once_and_reported_when_it_lasts(reading):
    values = healthy(60)
    values[10:40, HEAD] = reading
    readings = validate(values)
    assert readings[10].quality[HEAD] == Quality.OUT_OF_RANGE and np.isnan(readings[10].values[HEAD])
    assert not readings[10].facts and failed(readings[30:40]) == {"head"}
    assert not failed(readings[40:])


@pytest.mark.parametrize(("repeats", "size"), [(1, 30), (10, 30), (1, 6)])  # 6 is under a tenth of the span
def test_a_spike_is_withheld_but_is_no_failure(repeats, size):
    values = healthy(20)
    values[10, HEAD] += size
    readings = validate(values.repeat(repeats, axis=0))
    assert [each.quality[HEAD] for each in readings].count(Quality.SPIKE) == repeats
    assert np.nanmax([each.values[HEAD] for each in readings]) < 25
    assert not failed(readings)


def test_repeated_spikes_fail_the_sensor_until_they_stop():
    values = healthy(200)
    values[10:40:5, HEAD] += 30
    readings = validate(values, period_s=1.0)
    assert failed(readings[:50]) == {"head"} and not failed(readings[190:])


def test_a_noisy_sensor_stays_failed_but_channels_that_shake_together_are_believed():
    shaking = np.random.default_rng(1).normal(0, 2, 400) * (np.arange(400) < 200)
    values = healthy(400)
    values[:, HEAD] += shaking
    readings = validate(values, period_s=1.0)
    assert all(each.facts for each in readings[40:200]) and not readings[-1].facts
    assert not failed(validate(healthy(400, 60 + shaking), period_s=1.0))


@pytest.mark.parametrize("repeats", [1, 10])
def test_a_real_step_costs_a_lone_channel_one_sample_and_several_channels_none(repeats):
    together = healthy(30, np.where(np.arange(30) < 10, 90.0, 20.0))
    assert not np.any([each.quality for each in validate(together.repeat(repeats, axis=0))])
    alone = healthy(30)
    alone[10:, HEAD] += 30
    readings = validate(alone.repeat(repeats, axis=0))
    assert np.count_nonzero([each.quality for each in readings]) == repeats and not failed(readings)


def test_an_impossible_rate_fails_the_sensor():
    config = DiagnosisConfig.model_validate({"sensors": {"head": {"max_rate_per_s": 0.5}}})
    values = healthy(100)
    values[10:, HEAD] += 8
    last = validate(values, config)[-1]
    assert last.quality[HEAD] == Quality.TOO_FAST and "faster" in last.facts[0].message


@pytest.mark.parametrize("start", [0, 10])
def test_a_frozen_sensor_is_found_and_forgiven(start):
    values = healthy(60)
    values[start:40, HEAD] = values[start, HEAD]
    readings = validate(values, period_s=1.0)
    assert readings[30].quality[HEAD] == Quality.FROZEN and failed(readings) == {"head"}
    assert not readings[41].quality.any()


def test_values_with_a_reason_to_stand_still_are_not_frozen():
    values = healthy(200)
    values[20:, SPEED] = 0.0
    values[20:, FLOW] = 100.0
    values[:, HEAD] = np.where(np.arange(200) < 5, 22.0, 23.0)  # a register coarser than the noise
    readings = validate(values, period_s=1.0)
    assert not failed(readings) and readings[-1].quality[VALVE] == Quality.GOOD


def test_an_outvoted_sensor_gets_a_virtual_value_until_it_agrees_again():
    values = healthy(100)
    values[20:60, FLOW] += 8
    readings = validate(values, CONFIG, period_s=1.0)
    assert readings[50].quality[FLOW] == Quality.VIRTUAL
    assert readings[50].values[FLOW] == pytest.approx(48, abs=0.4)
    assert "disagrees" in readings[50].facts[0].message and not failed(readings[75:])


def test_a_sensor_is_not_outvoted_by_one_wrong_relative():
    values = healthy(100)
    values[20:, SPEED] += 9
    assert not failed(validate(values, CONFIG, period_s=1.0))


@pytest.mark.parametrize("quality", [Quality.MISSING, Quality.STALE])
def test_a_lost_link_is_no_sensor_failure_and_gets_no_virtual_value(quality):
    values = healthy(100, np.where(np.arange(100) < 40, 60.0, 20.0))
    values[20:60, FLOW] = np.nan
    readings = validate(values, CONFIG, 1.0, quality)
    assert readings[50].quality[FLOW] == quality and np.isnan(readings[50].values[FLOW])
    assert not failed(readings) and not readings[60].quality.any()


@pytest.mark.parametrize(
    ("sensors", "message"),
    [({"flw": {}}, "no such channel"), ({"flow": {"estimates": ["2 * flow"]}}, "may not use the channel")],
)
def test_a_configuration_for_another_plant_is_refused(sensors, message):
    with pytest.raises(InputError, match=message):
        Validator(PLANT, DiagnosisConfig.model_validate({"sensors": sensors}), 0.1)


damage = st.lists(
    st.tuples(
        st.integers(0, 39),
        st.integers(1, 25),
        st.integers(0, 3),
        st.sampled_from([np.nan, np.inf, -50.0, 0.0, 55.0, 95.0]),
    ),
    max_size=4,
)


def damaged(faults):
    values = healthy(40)
    for start, length, channel, reading in faults:
        values[start : start + length, channel] = reading
    return values


@given(damage, st.integers(0, 39))
def test_only_good_values_show_and_a_restored_validator_continues_exactly(faults, cut):
    values = damaged(faults)
    untouched = values.copy()
    first, second = Validator(PLANT, CONFIG, 1.0), Validator(PLANT, CONFIG, 1.0)
    for row, frame in enumerate(frames(values)):
        if row == cut:
            second.restore(json.loads(json.dumps(first.snapshot())))
        readings = first.step(frame)
        assert np.array_equal(np.isfinite(readings.values), np.isin(readings.quality, [0, Quality.VIRTUAL]))
        if row >= cut:
            again = second.step(frame)
            assert np.array_equal(again.values, readings.values, equal_nan=True)
            assert again.facts == readings.facts
    assert np.array_equal(values, untouched, equal_nan=True)


@given(damage, damage)
def test_runs_side_by_side_are_judged_as_they_are_alone(one, other):
    runs = [damaged(one), damaged(other)]
    both = Validator(PLANT, CONFIG, 1.0, runs=2)
    together = [both.check(f.time_s, f.values, f.quality)[1] for f in frames(np.stack(runs, axis=-1))]
    for index, values in enumerate(runs):
        alone = [each.quality for each in validate(values, CONFIG, 1.0)]
        assert np.array_equal(np.array(together)[..., index], alone)


@pytest.mark.parametrize("deviation", [2.0, 2.5])
def test_noise_that_is_also_taken_for_spikes_never_lets_a_reading_through(deviation):
    values = healthy(3000)
    values[:, HEAD] += np.random.default_rng(2).normal(0, deviation, 3000)
    assert all(each.quality[HEAD] for each in validate(values, period_s=1.0)[60:])


def test_a_second_noisy_sensor_is_found_while_the_first_stays_noisy():
    values, noise = healthy(300), np.random.default_rng(3).normal(0, 1.2, (2, 300))
    values[:, HEAD] += noise[0]
    values[150:, SPEED] += noise[1, 150:]
    assert failed(validate(values, period_s=1.0)[-1:]) == {"head", "speed"}
