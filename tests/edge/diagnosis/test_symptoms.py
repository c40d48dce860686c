import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smr_edge.config.diagnosis import DiagnosisConfig
from smr_edge.config.plant import PlantConfig
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Fact, Readings
from smr_edge.core.frame import Quality
from smr_edge.diagnosis.symptoms import Symptoms
from support import pipework
from support.pipework import FLOW, OUTFLOW, SPEED, healthy

DEMAND = {"name": "demand", "unit": "%", "low": 0, "high": 100, "rate_per_s": 1, "address": {"offset": 40}}
PLANT = PlantConfig.model_validate(pipework.PLANT.model_dump(exclude_unset=True) | {"setpoints": [DEMAND]})
VOTE = "(speed > demand + 5) + (flow > 0.8 * demand + 4) + (outflow > 0.8 * demand + 4) > 1"


def watching(period_s=1.0, **symptom):
    return Symptoms(PLANT, DiagnosisConfig.model_validate({"symptoms": {"runaway": symptom}}), period_s)


def times_found(symptoms, values, times_s=None, quality=None):
    times_s = np.arange(len(values)) if times_s is None else times_s
    quality = np.isnan(values) * np.uint8(Quality.BAD) if quality is None else quality
    rows = zip(times_s.tolist(), values, quality, strict=True)
    stated = [(row[0], symptoms.step(Readings(*row), (60.0,))) for row in rows]
    return [time_s for time_s, facts in stated if any(fact.kind != "symptom_unknown" for fact in facts)]


def test_a_symptom_reads_set_points_and_states_its_fact():
    symptoms = watching(when="speed > demand", kind="overspeed", message="too fast")
    readings = Readings(0.0, healthy(1)[0], np.zeros(6, np.uint8))
    assert symptoms.step(readings, (50.0,)) == [Fact("overspeed", "runaway", "too fast", ("speed",))]
    assert symptoms.step(Readings(1.0, readings.values, readings.quality), (70.0,)) == []


@pytest.mark.parametrize("period_s", [0.1, 1.0])
def test_it_must_last_and_ends_with_its_cause(period_s):
    times_s = np.round(np.arange(0, 40, period_s), 6)
    speed = np.where(((times_s >= 5) & (times_s < 9)) | ((times_s >= 20) & (times_s < 30)), 70, 60)
    found = times_found(watching(period_s, when=VOTE, for_s=5), healthy(len(speed), speed), times_s)
    assert found == times_s[(times_s >= 24) & (times_s < 30)].tolist()


def test_a_gap_does_not_count_as_lasting():
    assert times_found(watching(when=VOTE, for_s=5), healthy(3, 70), np.array([0, 100, 200])) == []


@pytest.mark.parametrize("channel", [SPEED, FLOW, OUTFLOW])
def test_one_voter_can_neither_make_nor_hide_it(channel):
    wrong, lost = healthy(5), healthy(5, 70)
    wrong[:, channel], lost[:, channel] = 99, np.nan
    assert times_found(watching(when=VOTE), wrong) == []
    assert times_found(watching(when=VOTE), lost) == [0, 1, 2, 3, 4]


def test_a_virtual_value_has_no_vote():
    quality = np.zeros((5, 6), np.uint8)
    quality[:, [FLOW, OUTFLOW]] = Quality.VIRTUAL
    assert times_found(watching(when=VOTE), healthy(5, 70), quality=quality) == []


def test_a_misspelt_name_is_refused_with_its_place():
    with pytest.raises(InputError, match=r"symptoms\.runaway\.when: 'demnd' .* did you mean 'demand'"):
        watching(when="speed > demnd")


@given(st.lists(st.sampled_from([60, 75]), min_size=20, max_size=40), st.integers(1, 19))
def test_a_restored_stage_goes_on_as_the_first_would(speeds, cut):
    values, times_s = healthy(len(speeds), np.array(speeds)), np.arange(len(speeds))
    first, second, whole = (watching(when="lag(speed, 2) > demand + 5", for_s=2) for _ in range(3))
    before = times_found(first, values[:cut])
    second.restore(json.loads(json.dumps(first.snapshot())))
    assert before + times_found(second, values[cut:], times_s[cut:]) == times_found(whole, values)


def test_a_symptom_that_cannot_be_judged_says_so():
    values = healthy(1)[0]
    values[FLOW] = np.nan
    readings = Readings(0.0, values, np.isnan(values) * np.uint8(Quality.BAD))
    (fact,) = watching(when="speed > demand and flow > 1").step(readings, (50.0,))
    assert (fact.kind, fact.subject) == ("symptom_unknown", "runaway")
    assert watching(when="speed > demand and flow > 1").step(readings, (70.0,)) == []
