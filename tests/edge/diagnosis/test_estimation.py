import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from smr_edge.bundles.bundle import load_bundle
from smr_edge.config.controller import Config
from smr_edge.controller.controller import Controller
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Quality
from smr_edge.diagnosis.estimation.judge import Judge
from smr_edge.diagnosis.estimation.model import Mixture
from smr_edge.diagnosis.estimation.monitor import EstimateMonitor
from smr_edge.diagnosis.estimation.prediction import judgements
from smr_edge.diagnosis.estimation.smoothing import Smoother, features_of
from smr_training import api
from smr_training.estimates.rows import judged_features
from support.pipework import FLOW, HEAD, NAMES, OUTFLOW, PLANT, RUNNING, SPEED, VALVE, frames, healthy

ONSET = 400


def run(rows, speed=60.0, seed=100):
    """The valve's reading is noise about a constant, so nothing can vouch for it."""
    values = healthy(rows, speed, seed)
    values[:, VALVE] += np.random.default_rng([seed, 1]).normal(0, 0.1, rows)
    return values


def with_errors(rows, **errors):
    values = run(rows)
    for name, error in errors.items():
        values[ONSET:, NAMES.index(name)] += error
    return values


def table(runs):
    parts = [
        pd.DataFrame(each, columns=NAMES).assign(run=n, time_s=np.arange(len(each)))
        for n, each in enumerate(runs)
    ]
    return pd.concat(parts, ignore_index=True)


@pytest.fixture(scope="module")
def history():
    speeds = np.random.default_rng(0).uniform(40, 90, (12, 2))
    return table(run(1800, np.interp(range(1800), [800, 1000], pair), n) for n, pair in enumerate(speeds))


@pytest.fixture(scope="module")
def folder(history, tmp_path_factory):
    out = tmp_path_factory.mktemp("estimates") / "model"
    api.train_estimates(history, out)
    return out


@pytest.fixture(scope="module")
def checked_folder(history, tmp_path_factory):
    """A leak moves the outflow alone. In a blockage the head answers the flow 40 s late."""
    blockage = with_errors(600, flow=-8)
    blockage[ONSET + 40 :, HEAD] += 9
    out = tmp_path_factory.mktemp("estimates") / "checked"
    api.train_estimates(history, out, faults=table([with_errors(600, outflow=-4), blockage]), regions=4)
    return out


def watched(folder, values, **settings):
    bundle = load_bundle(folder)
    manifest = bundle.manifest.model_copy(update={"settings": bundle.manifest.settings | settings})
    monitor = EstimateMonitor(replace(bundle, manifest=manifest), 1.0)
    events = set()
    for _ in judgements(monitor, np.arange(float(len(values))), values[:, :5]):
        events |= {(each.source, each.blame) for each in monitor.anomalies()}
    return monitor, events


def controller(folder, only_warns=False, **supervision):
    stages = {"estimates": {"bundle": folder, "only_warns": only_warns}}
    return Controller(Config(plant=PLANT, period_s=1, stages=stages, supervision=supervision))


def decisions(box, values):
    return [box.step(frame) for frame in frames(values, missing=Quality.BAD)]


def test_the_trainer_says_which_channels_have_support(folder):
    scores = api.load(folder).scores
    assert (scores["unvouched"], scores["constant"]) == (["valve"], ["running"])
    assert set(scores["channels"]["flow"]["vouched_by"]) <= {"speed", "head", "outflow"}
    assert scores["regions"] > 1  # the head is not linear in the flow
    assert scores["channels"]["flow"]["error"] < 0.1


def test_training_sees_the_features_of_the_box():
    values, smoother, seen = run(200, np.linspace(40, 80, 200)), Smoother(6), []
    for row in values:
        smoother.update(row)
        seen.append(features_of(smoother.averages))
    np.testing.assert_allclose(judged_features(values), seen[59::5], atol=1e-9)


def one_region(covariance):
    ones, factors = np.ones((len(covariance) // 3, 3)), np.linalg.cholesky(np.linalg.inv(covariance))[None]
    arrays = {"centres": 0 * ones, "scales": ones, "means": np.zeros((1, ones.size)), "factors": factors}
    return Mixture(arrays | {"anchors": 0 * ones[None], "point_weights": ones})


@pytest.mark.parametrize("unused", [(), (1,), (0, 3)])
def test_an_estimate_is_the_gaussian_conditional_mean(unused):
    random = np.random.default_rng(1)
    covariance, features = np.cov(random.normal(size=(12, 40))), random.normal(size=(1, 4, 3))
    errors = one_region(covariance).compare(features[0], unused).errors
    for channel in range(4):
        own = np.arange(12) // 3 == channel
        given = ~own & ~np.isin(np.arange(12) // 3, unused)
        mean = covariance[own][:, given] @ np.linalg.solve(
            covariance[given][:, given], features.ravel()[given]
        )
        np.testing.assert_allclose(errors[channel], features[0, channel] - mean, atol=1e-9)


def test_a_new_healthy_manoeuvre_raises_nothing(folder):
    assert not watched(folder, run(2500, np.interp(range(2500), [500, 700, 1500, 1800], [50, 80, 80, 65])))[1]


@pytest.mark.parametrize(("lost", "error"), [([], 0.4), ([SPEED], 5)])
def test_a_small_error_is_blamed_on_its_sensor(folder, lost, error):
    values = with_errors(1000, flow=error)
    values[200:, lost] = np.nan
    monitor, events = watched(folder, values)
    assert [(each.channels, each.blame) for each in monitor.anomalies()] == [(("flow",), "sensor")]
    assert {source for source, _ in events} == {"flow_estimate"}
    assert monitor.estimates[FLOW] == pytest.approx(48, abs=0.2)


def test_the_alarm_ends_after_the_error(folder):
    values = with_errors(1800, flow=2)
    values[600:, FLOW] -= 2
    monitor, events = watched(folder, values)
    assert events
    assert not monitor.anomalies()


def test_a_channel_that_nothing_vouches_for_is_never_blamed(folder):
    monitor, events = watched(folder, with_errors(900, valve=5))
    assert events == {("valve_estimate", "process")}
    assert monitor.anomalies()[0].suspects == ("valve",)


def test_two_departures_are_the_process_and_withdraw_the_estimates(folder):
    monitor, events = watched(folder, with_errors(900, flow=-5, head=6))
    assert {blame for _, blame in events} == {"process"}
    assert {"flow_estimate", "head_estimate"} <= {each.source for each in monitor.anomalies()}
    assert np.isnan(monitor.estimates).all()


def test_fault_runs_set_how_long_blame_waits(checked_folder):
    waits_s = {
        name: each["blame_after_s"] for name, each in api.load(checked_folder).scores["channels"].items()
    }
    assert (waits_s["outflow"], waits_s["speed"]) == (None, 60)
    assert 2 * 40 <= waits_s["flow"] <= 2 * (40 + 80)
    assert watched(checked_folder, with_errors(900, outflow=-2))[1] == {("outflow_estimate", "process")}


@pytest.mark.parametrize(("lost", "state"), [(HEAD, "run_back"), (VALVE, "steady")])
def test_a_sensor_is_not_blamed_without_the_channel_that_would_confirm_a_fault(checked_folder, lost, state):
    values = with_errors(900, flow=-8)  # a blockage, if the head has risen too
    values[100:, lost] = np.nan
    last = decisions(controller(checked_folder), values)[-1]
    assert (last.state, last.set_aside) == (state, () if lost == HEAD else ("flow",))


def test_an_unseen_operating_point_is_not_judged(folder):
    monitor, events = watched(folder, run(500, speed=10.0))
    assert monitor.outside
    assert not events
    assert np.isnan(monitor.estimates).all()


def test_a_manoeuvre_of_two_channels_is_movement_and_one_failing_sensor_is_not():
    covariance = np.eye(18)
    covariance[1, 4] = covariance[4, 1] = 0.9  # the first two of six channels move together
    mixture, features = one_region(covariance), np.zeros((6, 3))
    features[0, 1] = 10
    assert mixture.compare(features).activity == pytest.approx(0, abs=1e-9)
    features[1, 1] = 10
    assert mixture.compare(features).activity == pytest.approx(0.15 * 9)


def test_the_tight_limits_end_at_the_reach_of_a_region(folder):
    bundle, features = load_bundle(folder), judged_features(run(400)[:, :5])[-1]
    distance = Mixture(bundle.arrays).compare(features).distance

    def is_calm(**reaches):
        arrays = {key: each for key, each in bundle.arrays.items() if key != "reaches"} | reaches
        return Judge(replace(bundle, arrays=arrays)).judge(features, (), settled=True).calm

    assert is_calm(reaches=bundle.arrays["reaches"]) and is_calm()  # an earlier bundle has none
    assert not is_calm(reaches=np.full_like(bundle.arrays["reaches"], 0.99 * distance))


def test_ageing_is_followed_up_to_its_bound_and_no_further(folder):
    tolerance = api.load(folder).scores["channels"]["valve"]["tolerance"]
    values = run(6000)
    values[:, VALVE] += tolerance * np.arange(6000) / 1000
    quick = {"ageing_days": 500 / 86_400}
    monitor, events = watched(folder, values[:2500], **quick)
    assert not events
    assert monitor.followed[VALVE] == pytest.approx(2.2 * tolerance, rel=0.2)
    assert watched(folder, values[:2500])[1]  # at the default pace, this drift is a fault
    monitor, events = watched(folder, values, **quick)
    assert monitor.followed[VALVE] == pytest.approx(3 * tolerance)
    assert events == {("valve_estimate", "process")}


def test_the_status_shows_what_was_followed(folder):
    box = controller(folder)
    monitor = box.pipeline.stages["estimates"].monitor
    monitor.followed[HEAD] = monitor.ageing_bounds[HEAD]
    findings = decisions(box, run(3))[-1].findings
    assert findings.reports["estimates"]["followed"]["head"]["amount"] == monitor.ageing_bounds[HEAD]
    assert [(fact.kind, fact.subject) for fact in findings.facts] == [("estimates_aged", "head")]


def test_lost_sensors_get_virtual_values_that_the_classifier_does_not_see(folder):
    values = run(520, np.interp(range(520), [ONSET, 480], [60, 75]))
    values[200:, [FLOW, OUTFLOW]] = np.nan
    findings = decisions(controller(folder), values)[-1].findings
    assert (findings.readings.quality[[FLOW, OUTFLOW]] == Quality.VIRTUAL).all()
    assert findings.readings.values[[FLOW, OUTFLOW]] == pytest.approx([60, 60], abs=0.5)
    assert np.isnan(findings.unblamed.values[[FLOW, OUTFLOW]]).all()


@pytest.mark.parametrize(
    ("errors", "state"), [({"speed": 8}, "steady"), ({"speed": 8, "head": -7}, "shutdown")]
)
def test_blame_contradicts_a_limit_and_a_second_channel_confirms_it(folder, errors, state):
    limits = {"overspeed": {"kind": "accident", "channel": "speed", "max": 65}}
    box = controller(folder, limits=limits, consequences={"accident:overspeed": {"alone_s": 150}})
    last = decisions(box, with_errors(600, **errors))[-1]
    assert last.state == state
    assert ("contradicted:overspeed" in {alarm.name for alarm in last.alarms}) == (state == "steady")


@pytest.mark.parametrize("only_warns", [False, True])
def test_estimates_that_only_warn_neither_restrict_nor_confirm(folder, only_warns):
    limits = {"open": {"kind": "accident", "channel": "running", "min": 0.5}}
    box = controller(folder, only_warns, limits=limits, consequences={"accident:open": {"alone_s": 150}})
    values = with_errors(600, flow=-5, head=6)
    values[560:, RUNNING] = 0
    before, after = decisions(box, values)[559::40]
    assert len(before.alarms) >= 2 and {alarm.consequence == "warn" for alarm in before.alarms} == {
        only_warns
    }
    assert (after.state == "shutdown") != only_warns


def test_a_restored_box_and_a_table_give_the_same_answers(checked_folder):
    values = with_errors(500, speed=4)
    first, second, all_frames = controller(checked_folder), controller(checked_folder), list(frames(values))
    decisions(first, values[:442])
    second.restore(json.loads(json.dumps(first.snapshot())))
    for frame in all_frames[442:]:
        one, other = first.step(frame), second.step(frame)
        assert repr(one.findings) == repr(other.findings)
    last = api.predict(checked_folder, table([values])).iloc[-1]
    assert (last["alarm"], last["channel"], last["blame"]) == (1, *one.set_aside, "sensor")
    assert last["speed_estimate"] == one.readings.values[SPEED] == pytest.approx(60, abs=0.3)


def test_a_health_column_keeps_fault_rows_out_of_the_fit(history):
    leak = table([with_errors(600, outflow=-4)]).assign(run=99, health=["healthy"] * ONSET + ["fault"] * 200)
    scores = api.train_estimates(pd.concat([history.assign(health="healthy"), leak]), regions=4).scores
    assert scores["fault_runs"] == 1
    assert scores["channels"]["outflow"]["tolerance"] < 0.5


def test_bad_input_is_refused(folder, history):
    with pytest.raises(InputError, match="2,000 healthy rows"):
        api.train_estimates(history[:1800])
    with pytest.raises(InputError, match="channels that vary"):
        api.train_estimates(history, inputs="flow,running")
    with pytest.raises(InputError, match="train it with --period-s 5"):
        Controller(Config(plant=PLANT, period_s=5, stages={"estimates": {"bundle": folder}}))
    bundle = load_bundle(folder)
    with pytest.raises(InputError, match="'limits' is missing or has the wrong shape"):
        EstimateMonitor(replace(bundle, arrays=bundle.arrays | {"limits": np.ones(3)}), 1.0)
