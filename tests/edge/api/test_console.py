"""The console in a real browser. The kiln has no mimic, no classifier and no margins."""

import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from selenium.webdriver import Keys

from smr_edge.api.client import Client
from smr_edge.core.decision import ScheduleRow
from support import several_days
from support.browser import chromium
from support.kiln import KILN, kiln_config
from support.recording import recording
from support.smoky_kiln import SmokyKiln, forecast_settings
from support.station import kiln_station, station, until

INDIA = ZoneInfo("Asia/Kolkata")
MARKUP = "<img src=x onerror=alert(1)>"
COLOURED = """
  const grey = (colour) => {
    const parts = (colour.match(/[\\d.]+/g) ?? [0]).slice(0, 3);
    return Math.max(...parts) - Math.min(...parts) < 24;
  };
  const visible = [...document.body.querySelectorAll("*")].filter((element) => element.checkVisibility());
  return visible.filter((element) => {
    const style = getComputedStyle(element);
    return ![style.color, style.backgroundColor, style.fill, style.stroke].every(grey);
  }).length"""
REQUESTS_TO = (
    "return performance.getEntriesByType('resource').filter((e) => e.name.includes(arguments[0])).length"
)
COUNT_BEEPS = """
  window.beeps = 0;
  const start = OscillatorNode.prototype.start;
  OscillatorNode.prototype.start = function (when) { window.beeps++; start.call(this, when); };"""


@pytest.fixture(scope="module")
def page():
    with chromium() as opened:
        yield opened


def test_an_operator_moves_the_plant_and_handles_an_alarm(page, tmp_path):
    overrides = {"plant": {"name": MARKUP}, "supervision": {"limits": {"fire": {"message": MARKUP}}}}
    with kiln_station(tmp_path, overrides) as kiln:
        page.open(kiln.client.sign_in_link())
        page.shows("[data-channel=heat] .reading", "20.0")
        assert "ticket" not in page.driver.current_url and page.texts("h1") == [MARKUP]
        assert page.texts("#condition dd, #margins") == ["Not configured"] * 2
        assert page.run(COLOURED) == 0 and not page.texts("#faults")
        assert kiln.fetch("/api/faults")[0] == 404

        page.click("#hold")
        page.shows("#reason", "hold requested by operator")
        page.shows("#held:not([hidden])", "operator")
        page.double_click("[data-node=high]")
        page.shows("dialog .mode", "%·h")
        page.press(Keys.ENTER)  # on Cancel
        until(lambda: not page.texts("dialog"))
        page.press(Keys.ENTER)  # on the operating point, which has the focus again
        page.shows("dialog .mode")
        economic, maneuver, _ = (text.replace("\xa0", " ") for text in page.texts("dialog .mode"))
        assert "→ mid → high" in economic and "→ high (fast)" in maneuver and "45 s" in maneuver
        page.click("dialog .mode", "Maneuver")
        page.click("dialog button", "Request")
        page.shows("[data-edge='low>high:fast'] .planned:not(.under-way)")
        assert page.run(REQUESTS_TO, "api/preview") == 3 and not page.texts("dialog")
        page.click("#resume")
        page.shows("[data-node=high].here", "HERE")
        assert kiln.plant.heat > 98
        until(
            lambda: (
                page.run("return document.querySelector('[data-trend=heat] .curve').getBBox().height") > 40
            )
        )
        assert page.complaints() == []

        kiln.plant.smoke, kiln.plant.lost = 160, {1}
        page.shows("#state.high", "Shutdown")
        page.shows("#alarms .high.unacknowledged", MARKUP)
        page.shows("[data-channel=draught].bad", "? bad")
        page.shows("[data-channel=smoke].unusual:is(.high, .low)", "▲")
        page.shows("#events", MARKUP)
        assert page.run(COLOURED) > 0 and not page.texts("img")
        page.click("#alarms .high button", "Acknowledge")
        page.shows("#alarms li:first-child.high:not(.unacknowledged)", "first out")
        page.click("#alarms .high button", "Shelve")
        page.click("dialog button", "Shelve")
        page.shows("#alarms .shelved", "shelved for 1")
        page.click("#reset")
        page.click("dialog button", "Reset")
        page.shows("dialog .problem", "the cause is still present")
        kiln.plant.smoke = 0
        until(lambda: kiln.client.status()["channels"]["smoke"]["value"] == 0)
        page.click("dialog button", "Reset")
        page.shows("#state:not(.high)")


def test_a_lost_feed_is_unmistakable_and_comes_back(page, tmp_path):
    def lost():
        page.shows("body.lost #feed", "NO FEED")
        assert page.run("return document.getElementById('feed').checkVisibility()")
        assert page.driver.title == "NO FEED" and not page.texts(".command:enabled")
        assert set(page.texts("#channels .reading")) == {"– – –"}

    with kiln_station(tmp_path, speed=5) as kiln:
        page.open(kiln.client.sign_in_link())
        page.shows("#hold:enabled")
        with kiln.hung():
            page.shows("#feed", "its scan has stopped")
            lost()
        page.shows("body:not(.lost) #hold:enabled")
        assert "20.0" in page.texts("#channels .reading")
        kiln.stop()
        lost()


def test_on_a_tablet_a_viewer_signs_in_sees_everything_and_commands_nothing(page, tmp_path):
    with kiln_station(tmp_path, {"api": {"token_to_read": True}}, speed=5) as kiln:
        kiln.client.request("block", "mid>high")
        page.open(kiln.client.url, 768, 1024, touch=True)
        page.type("dialog input", kiln.token("viewer"))
        assert page.texts("h1") == ["smr-edge"]
        page.click("dialog button", "Sign in")
        page.shows("body:not(.lost) #blocked", "blocked by operator")
        page.shows("[data-edge='mid>high'] .blocked")
        assert not page.texts(".command:enabled")
        assert page.run("return document.documentElement.scrollWidth") <= 768
        assert page.run("return document.getElementById('hold').offsetHeight") >= 40


def test_after_a_hand_over_the_page_says_what_is_not_written_and_what_would_be(page, smr, tmp_path):
    with kiln_station(tmp_path) as kiln:
        kiln.plant.remote = False  # an operator can hand over even under local control
        page.open(kiln.client.sign_in_link())
        page.shows("#authority", "Advisory")
        page.click("#hand-over", "Hand over")
        page.click("dialog button", "Hand over")
        until(lambda: kiln.plant.owner == 0)
        kiln.plant.remote = True

        page.click("#shutdown")
        page.shows("dialog .problem", "will NOT shut the plant down")
        page.click("dialog button", "Shut down")
        page.shows("#notice", "nothing is written")
        page.shows("#state", "Shutdown advised")
        page.click("#hand-over", "Take control")
        page.shows("dialog .problem", "demand to 0")
        page.shows("#events", "Shutdown advised")
        assert kiln.plant.setpoints == (20, 1)

        kiln.stop()
        kiln.start()
        status = smr("status", "--state-dir", kiln.state_dir).out
        assert "advisory (handed over)" in status and "shutdown advised" in status
        assert "demand to 0" in smr("authority", "autonomous", "--preview", "--state-dir", kiln.state_dir).out


def test_an_alarm_sounds_and_can_be_silenced_bypassed_and_shelved(page, smr, tmp_path):
    overrides = {"supervision": {"consequences": {"smoky": {"consequence": "refuse_increase"}}}}
    with kiln_station(tmp_path, overrides, speed=5) as kiln:
        page.open(kiln.client.sign_in_link())
        page.run(COUNT_BEEPS)
        page.click("#hold")  # a browser plays nothing before a click
        kiln.plant.smoke = 70
        page.click("#alarms button", "Bypass")
        page.click("dialog button", "Bypass")
        page.shows("#alarms .bypassed", "bypassed for")
        assert page.run("return window.beeps") > 0
        page.click("#silence")
        assert page.texts("#silence[hidden]") and page.texts("#alarms .unacknowledged")
        assert smr("bypass", "smoky:smoky", "--duration", 0, "--state-dir", kiln.state_dir).status == 0

        kiln.client.request("shelve", "smoky:smoky", duration_s=3600)
        page.shows("#alarm-count dd", "0 active 1 shelved")
        kiln.client.request("shelve", "smoky:smoky", duration_s=1)
        page.shows("#alarms .unacknowledged:not(.shelved)")
        page.shows("#silence:not([hidden])")

        smr("token", "revoke", "operator", "--state-dir", kiln.state_dir)
        page.shows("#user", "View only")
        page.shows("#notice", "signed out")


def test_a_blamed_sensor_is_marked_and_a_change_is_listed_key_by_key(page, tmp_path):
    with recording(kiln_config(tmp_path), tmp_path / "state") as loop:
        loop.cycle()
    overrides = {"supervision": {"limits": {"fire": {"max": 190, "message": MARKUP}}}}
    with kiln_station(tmp_path, overrides, speed=5) as kiln:
        page.open(Client.local(kiln.state_dir, kiln.token("engineer")).sign_in_link())
        page.shows("#hold:enabled")
        kiln.set_aside("heat")
        page.shows("[data-channel=heat].bad", "20.0 set aside")
        page.shows("#events", "Configuration changed")
        assert page.texts("#events .differences > span")[1:] == [
            "supervision.limits.fire.max 150 → 190",
            f"supervision.limits.fire.message not set → {MARKUP}",
        ]


def test_several_days_with_outages_can_be_trended_and_paged_through(page, tmp_path):
    end_unix_s = time.time()
    several_days.record_several_days(tmp_path, end_unix_s)
    with kiln_station(tmp_path, several_days.JOURNAL, speed=1, started=False) as kiln:
        kiln.plant.heat, kiln.plant.setpoints = 0.0, (0.0, 0.0)
        kiln.start()
        page.open(kiln.client.url, zone=INDIA.key)
        page.click("[data-setpoint=demand]")
        page.click("#spans button", "7 d")
        page.click("#views button", "Balances")
        page.driver.refresh()
        page.shows("#trend-note", "times in UTC+5:30 · 3 gaps")
        assert page.texts("[aria-pressed=true]") == ["Balances", "7 d"]
        axis_start = page.texts("[data-trend=demand] .times text")[0]
        week_ago = [datetime.fromtimestamp(now_s - 7 * 86400, INDIA) for now_s in (end_unix_s, time.time())]
        assert axis_start.rpartition(" ")[0] in [f"{day:%b} {day.day}" for day in week_ago]

        curve = page.element("[data-trend=heat]").get_attribute("innerHTML").partition('"curve"')[2]
        assert curve.partition(">")[0].count("M") >= 3
        page.point_at("[data-trend=heat] .gap")
        page.shows("#trend-note", "controller stopped for 50 min")
        plot = page.run("return document.querySelector('[data-trend=heat] .plot').getBoundingClientRect()")
        shutdown_x = plot["right"] - plot["width"] * (3 * 86400 - several_days.SHUTDOWN_S) / (7 * 86400)
        readings = set()
        for step in range(-8, 9):
            page.point(shutdown_x + step / 4, plot["y"] + 10)
            readings.update(page.texts("[data-trend=heat] .reading"))
        assert readings == {"100.0", "0.0 to 100.0", "0.0"}

        page.click("#spans button", "6 h")
        page.shows("#trend-note", "2 gaps")
        page.point_at("[data-trend=heat] .gap")
        page.shows("#trend-note", "controller stopped for 45 s")

        page.shows("#events time", "UTC+5:30")
        assert len(page.texts("#events [data-event]")) < several_days.ACKNOWLEDGEMENTS
        page.click("#earlier-events")
        page.shows("#events", "No earlier events")
        assert len(set(page.texts("#events [data-event]"))) > several_days.ACKNOWLEDGEMENTS
        page.click("#event-kinds option", "Restarts")
        until(lambda: len(page.texts("#events [data-event]")) == 7)
        page.click("#enlarge-events")
        page.click("#event-kinds option", "All")
        page.type("#event-text", "shift 17:")
        until(lambda: len(page.texts("#events [data-event]")) == 1)
        assert page.complaints() == []


def test_a_number_is_a_target_and_a_schedule_is_followed(page, tmp_path):
    with kiln_station(tmp_path, {"dispatch": {"setpoint": "demand"}}) as kiln:
        page.open(kiln.client.sign_in_link())
        page.shows("#dispatch form")
        page.driver.find_element("css selector", "#dispatch input").send_keys("27" + Keys.ENTER)
        page.shows("dialog h2", "Go to 27")
        page.click("dialog button", "Request")
        page.shows("#reason", "at 27")
        kiln.client.replace_schedule([ScheduleRow(0, "31"), ScheduleRow(9000, "high")], from_now=True)
        page.shows("#dispatch p", "That comes before the demand and the schedule. Next: high")
        page.click("#dispatch button", "Follow")
        page.click("dialog button", "Follow")
        page.shows("#dispatch p", "The schedule asks for 31.")
        page.shows("[data-level='31']", "HERE 31")
        # The row that is being asked for already, as in an early start, is not also called the next one.
        kiln.client.replace_schedule([ScheduleRow(0, "31"), ScheduleRow(9000, "31")], from_now=True)
        assert "Next" not in page.shows("#dispatch p", "The schedule asks for 31, due at")
        assert page.complaints() == []


def test_the_preview_says_why_a_mode_is_beaten_by_its_own_measure(page, tmp_path):
    kept = {"from": "low", "to": "high", "name": "kept", "time": 1, "energy": 0.1, "overshoot": 99}
    edges = [*KILN["graph"]["edges"], kept | {"modes": ["maneuver"]}]
    with kiln_station(tmp_path, {"graph": {"edges": edges}}) as kiln:
        page.open(kiln.client.sign_in_link())
        page.double_click("[data-node=high]")
        remark = page.shows("dialog .quiet", "Maneuver")
        assert remark == "Maneuver takes less energy, on edges that economic mode may not use."


def test_a_users_margin_reads_in_its_own_direction_whatever_its_unit(page, tmp_path):
    custom = {
        "subcooling": {"unit": "degC", "expression": "35 - heat", "at_least": 0},
        "load_factor": {"expression": "heat / 100", "at_most": 0.9},
    }
    with kiln_station(tmp_path, {"margins": {"custom": custom}}) as kiln:
        page.open(kiln.client.sign_in_link())
        assert "at least 0 °C" in page.shows("#margins li", "15 °C to spare")
        assert "at most 0.900" in page.shows("#margins li", "0.70 to spare")
        places = page.run(
            "return [...document.querySelectorAll('#margins .estimate')].map(e => e.style.left)"
        )
        assert all(0 < float(place.removesuffix("%")) < 85 for place in places) and len(places) == 2


class ServedSmokyKiln(SmokyKiln):
    faults = ()

    def advance(self, duration_s=0.5):
        super().advance()


def test_trends_show_forecast_and_demand_and_the_preview_shows_trajectories(page, tmp_path):
    overrides = {"constraints": {"smoke": {"max": 22}}, "dispatch": {"setpoint": "demand", "output": "heat"}}
    config = kiln_config(tmp_path, forecast_settings(tmp_path) | overrides)
    with station(config, ServedSmokyKiln(), tmp_path / "state") as kiln:
        page.open(kiln.client.sign_in_link())
        page.click("#spans button")
        page.shows("[data-trend=heat] .forecast[d^=M]")
        _, answer, _ = kiln.fetch("/api/forecast?channels=heat,demand", token=kiln.token("viewer"))
        assert answer["series"]["heat"]["values"] == pytest.approx([20] * len(answer["ahead_s"]), abs=0.5)
        assert set(answer["series"]["demand"]["upper"]) == {20}

        page.double_click("[data-node=high]")
        assert "Arrives in" in page.shows("dialog .arrival", "held back by smoke")
        assert len(page.texts("dialog [data-trajectory=smoke] .limit[d^=M]")) == 3
        page.press(Keys.ESCAPE)
        order = {"action": "target", "subject": "30 %"}
        until(lambda: kiln.fetch("/api/requests", order, kiln.token("operator"))[0] == 200)
        page.shows("[data-trend=heat] .demand[d^=M]")
        assert not page.complaints()
