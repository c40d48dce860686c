"""One instrument neither stops a healthy plant nor hides an accident."""

import numpy as np
import pytest

from smr_edge.core.findings import Anomaly, Detection, Fact, Residual
from smr_edge.core.frame import Quality
from support.kiln import KILN, Kiln, Loop, kiln_config

LEAK = {
    "hazards": {"leak": {"sources": ["anomaly:smell", "anomaly:meter"]}},
    "consequences": {"anomaly": {"escalate": None}, "accident:leak": {"alone_s": 60}},
}


@pytest.fixture
def loop(tmp_path):
    return Loop(kiln_config(tmp_path, {"supervision": LEAK}), Kiln(heat=60))


def detecting(loop, *anomalies, unjudged=()):
    residuals = [
        Residual(name, "", float("nan") if name in unjudged else 0.0, 0, 0) for name in ("smell", "meter")
    ]
    detector = loop.controller.pipeline.stages["detection"].detector
    detector.step = lambda readings: Detection(tuple(residuals), anomalies)


def anomaly(source, channel, blame="process", score=1.5):
    return Anomaly(source, (channel,), 0.0, blame, score, (channel,))


def test_a_glitch_of_one_instrument_does_not_shut_down(loop):
    loop.kiln.smoke = 160
    loop.run(8)
    assert "unconfirmed:fire" in loop.active
    loop.kiln.smoke = 0
    loop.run(100)
    assert "shutdown" not in loop.events("state")


def test_one_reading_that_lasts_shuts_down_and_says_that_it_is_alone(loop):
    loop.kiln.smoke = 160
    alarm = loop.run(11).alarms[0]
    assert (loop.last.state, alarm.name, alarm.rests_on) == ("shutdown", "trip:fire", ("smoke",))
    assert "cannot be told from a failure of smoke" in alarm.message


def test_a_second_instrument_confirms_at_once(loop):
    loop.kiln.smoke, loop.facts = 160, (Fact("anomaly", "balance", "odd", ("heat",)),)
    assert (loop.cycle().state, loop.last.alarms[0].rests_on) == ("shutdown", ())


def test_a_blamed_instrument_never_leads_to_a_shutdown_until_another_agrees(loop):
    detecting(loop, anomaly("model", "smoke", "sensor"))
    loop.kiln.smoke = 160
    assert loop.run(400).state == "run_back"
    assert {"contradicted:fire", "sensor_anomaly:model"} <= set(loop.active)
    assert loop.last.set_aside == ("smoke",)
    loop.facts = (Fact("anomaly", "balance", "odd", ("heat",)),)
    assert loop.cycle().state == "shutdown"


def test_the_loss_of_one_needed_instrument_ends_at_the_run_back(loop):
    loop.kiln.lost = {0}
    assert (loop.run(600).state, loop.kiln.setpoints) == ("run_back", (20, 1))


@pytest.mark.parametrize(("second", "state"), [("draught", "shutdown"), ("smoke", "steady")])
def test_two_sources_agree_only_if_they_rest_on_different_instruments(loop, second, state):
    detecting(loop, anomaly("smell", "smoke"), anomaly("meter", second))
    assert loop.run(5).state == state


def test_a_quiet_check_contradicts_and_a_lost_one_does_not(loop):
    detecting(loop, anomaly("smell", "smoke"))
    assert loop.run(300).state == "steady"
    assert "contradicted:leak" in loop.active
    detecting(loop, anomaly("smell", "smoke"), unjudged=["meter"])
    assert loop.run(59).state == "steady"
    assert (loop.run(2).state, loop.last.cause) == ("shutdown", "accident:leak")


@pytest.mark.parametrize(("size", "after_s"), [(1.5, 1800), (3.5, 60)])
def test_an_anomaly_that_lasts_or_grows_runs_the_plant_back(tmp_path, size, after_s):
    loop = Loop(kiln_config(tmp_path), Kiln(heat=60))
    loop.facts = (Fact("anomaly", "balance", "odd", size=size),)
    assert loop.run(after_s).state == "steady"
    assert loop.run(2).state == "run_back"
    assert loop.events("alarm") == ["anomaly:balance"] * 2


def test_an_anomaly_that_the_user_made_a_warning_does_not_escalate(tmp_path):
    rows = {"supervision": {"consequences": {"anomaly:balance": {"consequence": "warn"}}}}
    loop = Loop(kiln_config(tmp_path, rows), Kiln(heat=60))
    loop.facts = (Fact("anomaly", "balance", "odd", size=4),)
    assert loop.run(100).state == "steady"


def test_a_start_up_is_taken_back_while_a_leak_is_suspected(tmp_path):
    loop = Loop(kiln_config(tmp_path, {"supervision": LEAK}), Kiln(heat=0))
    loop.ask("target", "low")
    assert loop.run(3).setpoints[1] == 1
    detecting(loop, anomaly("smell", "smoke"))
    assert loop.run(30).setpoints == (0, 0)
    detecting(loop)
    assert loop.run(60).plan.path == ("low",)


def test_a_finding_that_stays_contradicted_stops_refusing_increases(loop):
    detecting(loop, anomaly("smell", "smoke"))
    loop.run(5)
    loop.ask("target", "high")
    assert loop.run(590).setpoints[0] == 60
    assert loop.run(60).setpoints[0] == 100
    shown = {alarm.name: alarm.consequence for alarm in loop.last.alarms if alarm.active}
    assert shown["contradicted:leak"] == shown["anomaly:smell"] == "warn"


@pytest.mark.parametrize(("contradicted_s", "after_s"), [(300, 0), (700, 60)])
def test_a_lapsed_finding_confirms_nothing_so_a_second_source_has_to_last(loop, contradicted_s, after_s):
    detecting(loop, anomaly("smell", "smoke"))
    began_s = loop.run(contradicted_s).time_s
    detecting(loop, anomaly("smell", "smoke"), anomaly("meter", "draught"))
    loop.run(70)
    stopped_s = next(each.time_s for each in loop.decisions if each.state == "shutdown")
    assert stopped_s - began_s == pytest.approx(after_s, abs=1)


def test_a_further_finding_of_a_lapsed_instrument_stays_contradicted(loop):
    detecting(loop, anomaly("smell", "smoke"))
    loop.run(700)
    loop.facts = (Fact("accident", "leak", "over its limit", ("smoke",)),)
    assert loop.run(200).state == "steady"


@pytest.mark.parametrize(("heat", "doubted"), [(60, False), (0, True)])
def test_no_refusal_lapses_for_a_finding_that_nothing_contradicts_or_in_a_start_up(tmp_path, heat, doubted):
    rows = {"supervision": {"consequences": {"anomaly": {"lapses_s": 20}}}}
    loop = Loop(kiln_config(tmp_path, rows), Kiln(heat=heat))
    loop.facts = (Fact("anomaly", "balance", "odd", ("smoke",), doubted=doubted),)
    loop.ask("target", "high")
    assert loop.run(60).setpoints[0] == heat


def test_a_needed_instrument_that_is_lost_after_a_few_others_still_ends_at_the_run_back(tmp_path):
    spares = [
        {**KILN["plant"]["channels"][2], "name": f"spare_{n}", "address": {"offset": 30 + 2 * n}}
        for n in range(5)
    ]
    config = kiln_config(tmp_path, {"plant": {"channels": [*KILN["plant"]["channels"], *spares]}})

    def state_with(dead_spares):
        loop = Loop(config, Kiln(heat=60))
        loop.kiln.lost, own_frame = {0}, loop.kiln.frame

        def frame():
            own, quality = own_frame(), (np.arange(5) < dead_spares) * np.uint8(Quality.BAD)
            own.values, own.quality = np.append(own.values, np.zeros(5)), np.append(own.quality, quality)
            return own

        loop.kiln.frame = frame
        return loop.run(300).state

    assert (state_with(1), state_with(2)) == ("run_back", "shutdown")
