import pytest
import yaml

from smr_edge.config.controller import load_config, write_config
from smr_sim.pwr.faults import ACCIDENTS
from smr_tools.campaign.draw import draw_scenario


@pytest.fixture
def quick(tmp_path):
    """No models and a slow scan, since these tests are about the campaign's own machinery."""

    def write(**changes):
        config = load_config(None, {"classifier": None, "period_s": 2, **changes})
        kept = {
            key: value for key, value in config.as_written().items() if key not in ("diagnosis", "margins")
        }
        del kept["stages"]["estimates"]  # they need a reading every second
        write_config(type(config).model_validate(kept), tmp_path / "quick.yaml")
        return ["hil", "--config", tmp_path / "quick.yaml", "--jobs", 1]

    return write


def seeds_of(kind):
    return (seed for seed in range(1, 999) if draw_scenario(seed)[0] == kind)


def test_the_draw_covers_every_kind_and_averages_an_hour():
    drawn = [draw_scenario(seed) for seed in range(1, 301)]
    assert len({kind for kind, _ in drawn}) == 5
    assert {fault.kind for _, scenario in drawn for fault in scenario.faults} >= set(ACCIDENTS)
    assert sum(scenario.duration_s for _, scenario in drawn) / 300 >= 3600
    assert all(scenario.requests[0].target != scenario.initial for _, scenario in drawn)
    assert draw_scenario(7) == drawn[6]


def test_a_failure_gives_a_scenario_that_fails_again(smr, quick, tmp_path):
    seed = next(seeds_of("fault-free"))
    hil = quick(supervision={"limits": {"always": {"kind": "stale_input", "channel": "boron_ppm", "max": 0}}})
    outcome = smr(*hil, "--campaign", 1, "--seed", seed, "--out", tmp_path)
    assert outcome.status == 1
    assert "fault-free missions completed: 0 of 1" in outcome.out
    path = tmp_path / f"failures/campaign-{seed}.yaml"
    assert yaml.safe_load(path.read_text())["seed"] == seed
    assert "FAILED" in smr(*hil, path, "--out", tmp_path).out


def test_a_campaign_resumes_after_a_kill_and_refuses_other_settings(smr, quick, tmp_path):
    path = tmp_path / "campaign.jsonl"
    first = smr(*quick(), "--campaign", 2, "--out", tmp_path)
    whole = path.read_text()
    path.write_text(whole[:-20])
    assert smr(*quick(), "--campaign", 2, "--out", tmp_path) == first
    assert path.read_text() == whole
    assert "other settings" in smr(*quick(period_s=1), "--campaign", 2, "--out", tmp_path).err
