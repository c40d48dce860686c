import shutil

from smr_edge.config.controller import load_config
from smr_edge.journal.changes import differences, summary
from smr_edge.journal.reader import read_journal
from smr_tools.deploy.next_start import last_setup, next_setup
from support.kiln import KILN, kiln_config
from support.manual import DOCS, blocks, commands, save_as_my_plant, work_in
from support.recording import recording
from support.station import kiln_station, until


def changes_after(folder, *overrides):
    """Run once with each configuration, and give the messages of the change events."""
    for each in overrides:
        with recording(kiln_config(folder, each), folder / "state") as loop:
            loop.cycle()
    with read_journal(folder / "state") as reader:
        return [event.message for event in reader.events(kinds=["change"])]


def test_a_raised_limit_is_shown_before_the_restart_and_journalled_after_it(smr, tmp_path, monkeypatch):
    work_in(tmp_path, monkeypatch)
    check, changes = commands("change-control", "Changing the configuration")
    (shown,) = blocks("change-control", "Changing the configuration", "text")
    hot = {"supervision": {"limits": {"hot": {"kind": "trip", "channel": "heat", "max": 760}}}}
    channels = [channel | {"high": 1000} for channel in KILN["plant"]["channels"]]
    with kiln_station(tmp_path, hot | {"plant": {"channels": channels}}, speed=5) as kiln:
        file = save_as_my_plant(kiln, tmp_path)
        until(lambda: kiln.journalled("controller"))
        assert "will change nothing" in smr(*check).out
        file.write_text(file.read_text().replace("max: 760", "max: 960"))
        assert shown.replace("/var/lib/smr-edge", str(kiln.state_dir)) + "\n" in smr(*check).out
    assert smr(*changes).out == "No change is on record.\n"
    with recording(load_config(file), kiln.state_dir) as loop:
        loop.cycle()
    heading, *lines = smr(*changes).out.splitlines()
    assert heading.endswith("configuration changed") and lines == shown.splitlines()[1:]


def test_keys_that_decide_nothing_count_too_and_a_return_is_a_change(tmp_path):
    scheduled = {"schedule": [{"at": "06:00", "target": "high", "zone": "UTC"}], "journal": {"max_mib": 64}}
    assert changes_after(tmp_path, None, None, scheduled, scheduled, None) == [
        "schedule: not set -> [{at: 06:00, target: high, zone: UTC}]; journal: not set -> {max_mib: 64}",
        "schedule: [{at: 06:00, target: high, zone: UTC}] -> not set; journal: {max_mib: 64} -> not set",
    ]


def test_the_webhooks_url_is_compared_but_not_stored(tmp_path):
    hooks = [
        {"api": {"webhook": {"url": f"https://hooks.invalid/{path}"}}} for path in ("secret1", "secret2")
    ]
    (change,) = changes_after(tmp_path, *hooks)
    assert change.startswith("api.webhook.url: hooks.invalid (digest ")
    assert b"secret" not in (tmp_path / "state/journal.sqlite").read_bytes()


def test_entries_of_lists_are_matched_by_name():
    flow, level, heat = ({"name": name, "high": 1.0} for name in ("flow", "level", "heat"))
    before = {"points": [flow, level], "edges": [{"from": "a", "to": "b", "name": "fast", "time": 1.0}]}
    after = {"points": [heat, level, flow], "edges": [{"from": "a", "to": "b", "name": "fast", "time": 1e-9}]}
    assert list(map(str, differences(before, after))) == [
        "points.heat: not set -> {name: heat, high: 1}",
        "points (order): [flow, level] -> [level, flow]",
        "edges.a>b:fast.time: 1 -> 1e-09",
    ]
    assert summary(differences({}, dict.fromkeys("abcdefghijkl", 1))).endswith("j: not set -> 1; and 2 more")


def test_an_upgrade_from_release_0_2_0_shows_only_what_was_edited(tmp_path):
    shutil.unpack_archive(DOCS.parent / "tests/released/state-0.2.0.tar.xz", tmp_path)
    config, last = (
        load_config(tmp_path / "configs", {"guard": {"run_back": {"power_demand_pct": 30}}}),
        last_setup(tmp_path / "state"),
    )
    changed = next_setup(config, tmp_path / "state", last).differences_from(last)
    assert summary(changed) == "guard.run_back.power_demand_pct: 20 -> 30"
