"""What a release stored must open whole. Each archive was written by the release in its name.

0.1.0 is a state folder. In 330 cycles of 1 s on the reference plant, the controller went from half_power to
power_60, had two edges blocked, and was shut down by request.

0.2.0 holds `configs`, `models` (bundles of each kind) and `state`. An anomaly bundle was promoted in the
field. In 360 cycles of 1 s, the controller went from half_power to power_60, had an edge blocked and a failed
sensor's alarm shelved, and shut the plant down for a coolant leak that began at 300 s.
"""

import shutil
from contextlib import closing
from pathlib import Path

import pytest

from smr_edge.bundles.bundle import load_bundle
from smr_edge.config.controller import load_config
from smr_edge.core.decision import Inputs
from smr_edge.core.release import this_release
from smr_edge.journal.reader import read_journal
from smr_edge.journal.writer import Journal
from smr_edge.runtime.model_store import ModelStore
from smr_edge.runtime.session import Session
from smr_edge.tables.reader import read_table
from smr_sim.plant import Plant

CYCLES = {"0.1.0": 330, "0.2.0": 360}
PROMOTED = "0c5093f578ba73f9"
LEARNED = ["half_power>power_60:brisk", "maneuver", 216.0, 216.5, 1]


def unpacked(release, folder):
    """The release's state folder."""
    into = folder / "state" if release == "0.1.0" else folder
    shutil.unpack_archive(Path(__file__).with_name(f"state-{release}.tar.xz"), into)
    return folder / "state"


def first_cycle(config, state, unix_s):
    with closing(Journal(state, config.journal)) as journal:
        session = Session(config, "autonomous", journal)
        decision = session.step(Plant("half_power", 4).frame(), Inputs(), unix_s)
    return decision, session.controller.snapshot()["supervisor"]["sequencer"]["router"]["planner"]


@pytest.mark.parametrize("release", CYCLES)
def test_replay_says_that_another_release_made_it(smr, release, tmp_path):
    outcome = smr("replay", unpacked(release, tmp_path))
    assert f"Another release ({release}) made this journal up to {CYCLES[release] - 1}.0 s" in outcome.out
    assert f"{CYCLES[release]} decisions" in outcome.out + outcome.err


def test_replay_does_not_count_fields_that_it_lacked_as_differences(smr, tmp_path):
    outcome = smr("replay", unpacked("0.2.0", tmp_path), "--to", 4)
    assert "All 5 decisions match" in outcome.out, outcome.out


@pytest.mark.parametrize("release", CYCLES)
def test_its_history_exports(smr, release, tmp_path):
    state = unpacked(release, tmp_path)
    assert smr("export", state, "--period-s", 1, "--out", tmp_path / "history.csv").status == 0
    power_pct = read_table(tmp_path / "history.csv").matrix(["neutron_power_pct"])[:, 0]
    assert (len(power_pct), power_pct[0], power_pct[299]) == pytest.approx((CYCLES[release], 50, 60), abs=1)


def test_a_start_with_the_present_reference_plant_keeps_latch_blocks_and_costs(tmp_path):
    config = load_config(None, {"period_s": 1})
    decision, planner = first_cycle(config, unpacked("0.1.0", tmp_path), 1798762000.0)
    assert (decision.cycle, decision.state) == (331, "shutdown")
    assert [alarm.name for alarm in decision.alarms] == ["shutdown_requested:plant"]
    assert "half_power>power_75:fast" in planner["blocked"]
    assert LEARNED in planner["learned"]


def test_a_start_with_its_own_configuration_keeps_everything(tmp_path):
    state = unpacked("0.2.0", tmp_path)
    with read_journal(state) as reader:
        events_before = reader.events()
    store = ModelStore(state, load_config(tmp_path / "configs"))
    config = store.startup_config()
    assert (config.diagnosis.models["room_network"].bundle.name, store.set_aside) == (PROMOTED, [])

    decision, planner = first_cycle(config, state, 1798900400.0)
    alarms = {alarm.name: alarm for alarm in decision.alarms}
    assert (decision.cycle, decision.state) == (361, "shutdown")
    assert alarms["accident:coolant_leak"].first_out and "state_lost:journal" not in alarms
    assert alarms["sensor_failed:room_temp_c"].shelved_until_s == 7240
    assert "half_power>power_75:fast" in planner["blocked"]
    assert LEARNED in planner["learned"]
    with read_journal(state) as reader:
        assert reader.events()[:14] == events_before
        assert len(list(reader.history(to_s=359))) == 36
        assert [block.release for block in reader.blocks()] == ["0.2.0", this_release()]
        assert len(list(reader.load(reader.blocks()[0])[1])) == 360
        assert [(outage.from_s, outage.orderly) for outage in reader.outages()] == [(359, None)]
        assert reader.database.execute("PRAGMA page_size").fetchone() == (1024,)


def test_a_flipped_bit_in_its_version_does_not_stop_the_start(tmp_path):
    state = unpacked("0.2.0", tmp_path)
    with (state / "journal.sqlite").open("r+b") as file:
        file.seek(63)
        file.write(b"\3")
    decision, _ = first_cycle(load_config(tmp_path / "configs"), state, 1798900400.0)
    assert (decision.cycle, decision.state) == (361, "shutdown")


def test_its_incident_is_explained(smr, tmp_path):
    outcome = smr("incident", unpacked("0.2.0", tmp_path), "--out", tmp_path / "case")
    (first_out,) = [line for line in outcome.out.splitlines() if line.startswith("First out")]
    assert "coolant leak" in first_out.replace("_", " ") and "313.0 s" in outcome.out
    assert (tmp_path / "case/report.html").is_file()
    assert smr("export", tmp_path / "case/archive.sqlite", "--out", tmp_path / "case.csv").status == 0


def test_its_bundles_of_each_kind_load(tmp_path):
    unpacked("0.2.0", tmp_path)
    bundles = {folder.name: load_bundle(folder) for folder in (tmp_path / "models").iterdir()}
    assert {bundle.manifest.kind for bundle in bundles.values()} == {"classifier", "anomaly", "surrogate"}
    assert load_bundle(tmp_path / "state/models" / PROMOTED).digest == PROMOTED
