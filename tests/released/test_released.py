"""What a release stored must open whole. Each archive is a state folder that its release wrote.

In 330 cycles of 1 s on the reference plant, the controller flew from half_power to power_60, had two edges
blocked, and was shut down by request. The journal holds that release's configuration and bundles too.
"""

import shutil
from contextlib import closing
from pathlib import Path

import pytest

from smr_edge.config.controller import load_config
from smr_edge.core.decision import Inputs
from smr_edge.journal.writer import Journal
from smr_edge.runtime.session import Session
from smr_edge.tables.reader import read_table
from smr_sim.plant import Plant


@pytest.fixture(params=["0.1.0"])
def folder(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"state-{request.param}.tar.xz"), tmp_path / "state")
    return tmp_path / "state"


def test_its_decisions_replay_with_its_own_configuration_and_bundles(smr, folder):
    assert "All 330 decisions match" in smr("replay", folder).out


def test_its_history_exports(smr, folder, tmp_path):
    assert smr("export", folder, "--period-s", 1, "--out", tmp_path / "history.csv").status == 0
    power_pct = read_table(tmp_path / "history.csv").matrix(["neutron_power_pct"])[:, 0]
    assert (len(power_pct), power_pct[0], power_pct[300]) == pytest.approx((330, 50, 60), abs=1)


def test_a_start_with_the_present_reference_plant_keeps_latch_blocks_and_costs(folder):
    config = load_config(None, {"period_s": 1})
    with closing(Journal(folder, config.journal)) as journal:
        session = Session(config, "autonomous", journal)
        decision = session.step(Plant("half_power", 4).frame(), Inputs(), 1798762000.0)
    assert (decision.cycle, decision.state) == (331, "shutdown")
    assert [alarm.name for alarm in decision.alarms] == ["shutdown_requested:plant"]
    pilot = session.controller.snapshot()["supervisor"]["pilot"]
    assert "half_power>power_75:fast" in pilot["planner"]["blocked"]
    assert ["half_power>power_60:brisk", "maneuver", 216.0, 216.5, 1] in pilot["planner"]["learned"]
