"""The console in a real browser. The kiln has no mimic, no classifier and no margins."""

import pytest

from support.browser import chromium
from support.station import kiln_station, until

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


@pytest.fixture(scope="module")
def page():
    with chromium() as opened:
        yield opened


def test_an_operator_flies_the_plant_and_handles_an_alarm(page, tmp_path):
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
        page.click("[data-node=high]")
        page.shows("dialog .mode")
        economic, maneuver, _ = (text.replace("\xa0", " ") for text in page.texts("dialog .mode"))
        assert "→ mid → high" in economic and "→ high (fast)" in maneuver and "45 s" in maneuver
        page.click("dialog .mode", "Maneuver")
        page.click("dialog button", "Request")
        page.shows("[data-node=high].target")
        page.click("#resume")
        page.shows("[data-edge='low>high:fast'] .planned")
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
        page.shows("[data-channel=smoke]:is(.high, .low)")
        page.shows("#events", MARKUP)
        assert page.run(COLOURED) > 0 and not page.texts("img")
        page.click("#alarms .high button", "Acknowledge")
        page.shows("#alarms .high:not(.unacknowledged)")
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


def test_an_operator_can_hand_over_while_the_plant_is_under_local_control(page, smr, tmp_path):
    with kiln_station(tmp_path) as kiln:
        kiln.plant.remote = False
        page.open(kiln.client.sign_in_link())
        page.shows("#authority", "Advisory")
        page.click("#hand-over", "Hand over")
        page.click("dialog button", "Hand over")
        until(lambda: kiln.plant.owner == 0)
        page.shows("#hand-over", "Take control")
        kiln.stop()
        kiln.start()
        assert "advisory (handed over)" in smr("status", "--state-dir", kiln.state_dir).out
