import asyncio
import dataclasses
import io
import json
import shutil
import tarfile
from functools import cache

import numpy as np
import pytest

from smr_edge.app import assembled
from smr_edge.bundles.bundle import Input, load_bundle, save_bundle
from smr_edge.config.controller import load_config
from smr_edge.config.loading import shipped
from smr_edge.core.errors import OperationError
from smr_edge.journal.reader import read_journal
from smr_edge.runtime.model_store import pack
from smr_edge.runtime.replay import Comparer, replay
from smr_edge.tables.table import Table
from smr_sim.plant import Plant
from smr_training.anomaly.training import AnomalyOptions, train_anomaly
from smr_training.classifier.recipe import Recipe
from smr_training.classifier.runs import ColumnRoles, from_table, split_runs
from smr_training.classifier.training import train
from support.manual import follow, work_in
from support.station import kiln_station, station, until


def _kiln_rows(heats, seed=0):
    noise = np.random.default_rng(seed).normal(0, 0.3, (3, len(heats)))
    return {"heat": heats + noise[0], "draught": 5 + noise[1], "smoke": noise[2]}


@cache
def _classifier():
    heats = np.repeat([0, 20] * 8, 40)
    runs = {"run": np.arange(640) // 40, "time_s": np.arange(640) % 40 / 2}
    table = Table("kiln", runs | {"label": np.where(heats, "lit", "cold")} | _kiln_rows(heats))
    data = from_table(table, ColumnRoles())
    return train(data, split_runs(data, 0), Recipe(epochs=12, hidden=(8,)))


def _saved(folder, **changes):
    """The kiln's classifier, with changes to its manifest."""
    bundle = _classifier()
    save_bundle(dataclasses.replace(bundle, manifest=bundle.manifest.model_copy(update=changes)), folder)
    return folder


def _renamed(folder, classes):
    settings = _classifier().manifest.settings
    swap = dict(zip(settings["classes"], classes, strict=True))
    return _saved(
        folder, settings=settings | {"classes": classes, "healthy": [swap[n] for n in settings["healthy"]]}
    )


@pytest.fixture
def kiln(tmp_path):
    with kiln_station(tmp_path, {"classifier": str(_saved(tmp_path / "old"))}, speed=100) as made:
        made.status_once(lambda status: status["condition"] == "lit")
        yield made


@pytest.fixture
def model(smr, tmp_path):
    return lambda *arguments: smr("model", *arguments, "--state-dir", tmp_path / "state")


def _in_service(kiln):
    return {each["slot"]: each["digest"] for each in kiln.client.call("GET", "/api/models")["in_service"]}


def _shadowed(kiln, condition):
    return until(lambda: condition(found := kiln.client.call("GET", "/api/models")["candidate"]) and found)


def test_a_model_goes_from_shadow_into_service_survives_a_restart_and_rolls_back(kiln, model, tmp_path):
    old, new = load_bundle(tmp_path / "old").digest, load_bundle(_saved(tmp_path / "new", seed=7)).digest
    assert model("install", tmp_path / "new").out == f"classifier {new} runs in shadow\n"
    shutil.rmtree(tmp_path / "new")
    _shadowed(kiln, lambda candidate: not candidate["doubt"])
    assert _in_service(kiln) == {"classifier": old} and "ready to promote" in model("status").out
    assert model("promote").status == 0
    assert kiln.journalled("request")[-1][0] == f"model promote classifier {new}"
    assert kiln.journalled("request")[-1][1] == "accepted from engineer at 127.0.0.1: done"

    kiln.stop()
    with read_journal(kiln.state_dir) as reader:
        replayed, comparer = list(replay(reader)), Comparer()
        assert len({block.setup for block in reader.blocks()}) == 2
    assert not any(comparer.differences(*pair) for pair in replayed)
    # No cycle was lost, and the new model was warm from its first one.
    assert [decision.cycle for _, decision in replayed] == list(range(1, len(replayed) + 1))
    unknown = [decision.recognition.unknown for _, decision in replayed]
    assert not any(unknown[unknown.index(False) :])

    kiln.start()
    assert _in_service(kiln) == {"classifier": new}
    assert model("rollback").status == 0 and _in_service(kiln) == {"classifier": old}
    assert "no promotion" in model("rollback").err
    kiln.stop()
    kiln.start()
    assert _in_service(kiln) == {"classifier": old} and not (kiln.state_dir / "models" / new).exists()


def test_only_an_engineer_changes_a_model(kiln, model, tmp_path):
    operator = ("--token-file", kiln.state_dir / "operator.token")
    for step in (("install", _saved(tmp_path / "new", seed=7)), ("promote",), ("rollback",), ("discard",)):
        refused = model(*step, *operator)
        assert refused.status == 1 and "needs an engineer's token" in refused.err
    assert "classifier" in model("status", *operator).out and not kiln.journalled("request")


def test_a_box_with_a_trusted_key_takes_only_signed_models(kiln, model, smr, tmp_path, monkeypatch):
    work_in(tmp_path, monkeypatch)
    old, new = (
        load_bundle(tmp_path / "old").digest,
        load_bundle(_saved(tmp_path / "candidate", seed=7)).digest,
    )
    assert "runs in shadow" in follow(smr, "change-control", "Signing")[-1].out

    other = _saved(tmp_path / "other", seed=8)
    assert "is not signed" in model("install", other).err
    smr("key", "new", "stranger")
    smr("sign", other, "--key", "stranger.key")
    assert "is not trusted" in model("install", other).err
    shutil.copy(tmp_path / "candidate/signature.json", other)
    assert "has been changed since site signed it" in model("install", other).err
    assert kiln.journalled("request")[-1][1].startswith("refused from engineer")

    smr("key", "trust", "stranger.pub")
    smr("key", "revoke", "site")
    assert "is not trusted" in model("promote", "--force").err
    smr("key", "trust", "site.pub")
    assert model("promote", "--force").status == 0
    assert "is not signed" in model("rollback").err
    smr("sign", "old", "--key", "site.key")
    assert model("rollback").status == 0
    assert kiln.journalled("change") == [
        ("model", f"classifier: bundles/{old} -> bundles/{new}"),
        ("model", f"classifier: bundles/{new} -> bundles/{old}"),
    ]

    # What is in service survives the loss of its key, and what replaces it on the disk does not start.
    smr("key", "revoke", "site")
    kiln.stop()
    kiln.start()
    kiln.stop()
    _saved(tmp_path / "old", seed=9)
    with pytest.raises(OperationError, match="old: is not signed"):
        asyncio.run(assembled(kiln.config, None, kiln.state_dir).__aenter__())


def test_disagreement_is_reported_decides_nothing_and_needs_force(kiln, model, tmp_path):
    model("install", _renamed(tmp_path / "swapped", _classifier().manifest.settings["classes"][::-1]))
    candidate = _shadowed(kiln, lambda candidate: candidate["compared_s"] > 60)
    assert candidate["disagreement"] > 0.9
    assert "lit in service, cold in shadow" in model("status").out
    refused = model("promote")
    assert refused.status == 1 and "disagreed" in refused.err
    assert kiln.client.status()["condition"] == "lit"
    assert model("promote", "--force").status == 0
    assert kiln.client.status()["condition"] == "cold"
    assert model("rollback").status == 0
    kiln.status_once(lambda status: status["condition"] == "lit")


def _tar(name, kind):
    buffer, member = io.BytesIO(), tarfile.TarInfo(name)
    member.type, member.linkname = kind, "../../operator.token"
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.addfile(member)
    return buffer.getvalue()


def test_a_damaged_or_mismatched_bundle_is_refused_and_the_old_one_runs_on(kiln, tmp_path):
    before, inputs = _in_service(kiln), _classifier().manifest.inputs
    sound, network = pack(_saved(tmp_path / "sound", seed=7)), next(iter(_classifier().networks.values()))
    arrays = _classifier().arrays
    hollow = dataclasses.replace(_classifier(), arrays=arrays | {"weights_0": arrays["weights_0"][1:]})
    save_bundle(hollow, tmp_path / "hollow")
    uploads = {
        "does not match its checksum": sound.replace(network, network[::-1]),
        "tar archive": sound[: sound.index(network) + 10],
        "plain files": _tar("../escaped", tarfile.REGTYPE),
        "in no folder": _tar("manifest.json", tarfile.SYMTYPE),
        "which the plant lacks": pack(_saved(tmp_path / "a", inputs=(Input(name="soot"), *inputs[1:]))),
        "expects heat in K": pack(_saved(tmp_path / "b", inputs=(Input(name="heat", unit="K"), *inputs[1:]))),
        "lacks the graph's condition": pack(_renamed(tmp_path / "c", ["cold", "warm"])),
        "does not fit any slot": pack(_saved(tmp_path / "d", kind="anomaly")),
        "does not load": pack(tmp_path / "hollow"),
    }
    for words, packed in uploads.items():
        code, answer, _ = kiln.fetch("/api/models/install", packed, kiln.token("engineer"))
        assert code == 400 and words in answer["error"]
    assert _in_service(kiln) == before and list((kiln.state_dir / "models").iterdir()) == []
    assert kiln.client.status()["condition"] == "lit" and not kiln.client.status()["alarms"]
    for words, (subject, message) in zip(uploads, kiln.journalled("request"), strict=True):
        assert subject == "model install"
        assert message.startswith("refused from engineer at 127.0.0.1: ") and words in message


def test_a_promoted_bundle_that_rots_on_disk_gives_way_to_the_one_before(kiln, model, tmp_path):
    digests = []
    for seed in (7, 8):
        model("install", _saved(tmp_path / "new", seed=seed))
        model("promote", "--force")
        digests.append(load_bundle(tmp_path / "new").digest)
    kiln.stop()
    (kiln.state_dir / "models" / digests[1] / "arrays.npz").write_bytes(b"rot")
    kiln.start()
    assert _in_service(kiln) == {"classifier": digests[0]}
    assert f"{digests[1]} is not used" in model("status").out


def test_an_anomaly_model_is_compared_by_its_alarms_and_swapped_without_forgetting_the_rest(model, tmp_path):
    for name, heat, inputs in (("old", 20, ()), ("new", 60, ("heat", "smoke"))):
        table = Table("kiln", _kiln_rows(np.full(1500, heat)))
        save_bundle(train_anomaly(table, AnomalyOptions(inputs=inputs, period_s=1)), tmp_path / name)
    balances = {"pull": {"residual": "draught - 4", "limits": {5: 0.5}}}
    diagnosis = {"models": {"flue": {"bundle": "old"}}, "balances": balances}
    with kiln_station(tmp_path, {"diagnosis": diagnosis}, speed=100) as kiln:
        [standing] = kiln.status_once(lambda status: status["anomalies"])["anomalies"]

        def anomalies():
            return {each["source"]: each["since_s"] for each in kiln.client.status()["anomalies"]}

        assert "diagnosis.models.flue.bundle" in model("install", tmp_path / "new").out
        _shadowed(kiln, lambda candidate: candidate["disagreements"])
        [pair] = json.loads(model("status", "--json").out)["candidate"]["disagreements"]
        assert (pair["in_service"], pair["candidate"]) == ("quiet", "alarm")
        assert "flue" not in anomalies()
        assert model("promote", "--force").status == 0
        until(lambda: "flue" in anomalies())
        assert model("rollback").status == 0
        until(lambda: "flue" not in anomalies())
        assert anomalies() == {"pull": standing["since_s"]}

        assert model("install", tmp_path / "new").status == model("discard").status == 0
        assert model("promote").status == 1


def test_a_surrogate_finds_its_slot_and_is_compared_by_its_bounds(model, tmp_path):
    with station(load_config(), Plant(), tmp_path / "state", 10) as box:

        def fuel_bound_k():
            return box.client.status()["margins"][0]["bound"]

        before_k = until(fuel_bound_k)
        assert model("install", shipped("models", "reflood-rbht-history")).status == 2
        assert "margins.rod.conductivity" in model("install", shipped("models", "fuel-u3si2")).out
        shift_k = _shadowed(box, lambda c: c["largest_bound_shifts"])["largest_bound_shifts"][
            "fuel_temperature"
        ]
        assert shift_k < -200 and fuel_bound_k() == pytest.approx(before_k, abs=30)
        assert model("promote", "--force").status == 0
        until(lambda: fuel_bound_k() == pytest.approx(before_k + shift_k, abs=30))


def test_a_candidate_still_sees_a_sensor_that_the_model_in_service_has_set_aside(model, tmp_path):
    for name, seed in (("old", 0), ("new", 1)):
        swing = np.random.default_rng(seed).normal(0, 3, 1500)  # the channels must vouch for each other
        table = Table("kiln", {key: row + swing for key, row in _kiln_rows(np.full(1500, 20), seed).items()})
        save_bundle(train_anomaly(table, AnomalyOptions(period_s=1)), tmp_path / name)
    diagnosis = {"models": {"flue": {"bundle": "old"}}, "sensors": {"draught": {"estimates": [5]}}}
    with kiln_station(tmp_path, {"diagnosis": diagnosis}, speed=100) as kiln:
        model("install", tmp_path / "new")
        kiln.plant.draught = 9
        kiln.status_once(lambda status: status["channels"]["draught"]["quality"] != "good")
        alarmed_s = _shadowed(kiln, bool)["compared_s"]
        assert _shadowed(kiln, lambda found: found["compared_s"] > alarmed_s + 200)["disagreement"] < 0.05


def _promoted(model, folder, **changes):
    assert model("install", _saved(folder, **changes)).status == model("promote", "--force").status == 0
    return load_bundle(folder).digest


@pytest.mark.parametrize("damage", ["rotten", "deleted", "manifest altered"])
def test_a_rollback_passes_over_an_earlier_bundle_that_is_damaged(kiln, model, tmp_path, damage):
    digests = [_promoted(model, tmp_path / "new", seed=seed) for seed in (7, 8, 9)]
    folder = kiln.state_dir / "models" / digests[1]
    if damage == "deleted":
        shutil.rmtree(folder)
    elif damage == "rotten":
        (folder / "arrays.npz").write_bytes(b"rot")
    else:
        _saved(folder, seed=80)
    outcome = model("rollback")
    assert outcome.status == 0 and f"{digests[1]} is not used" in outcome.out
    assert _in_service(kiln) == {"classifier": digests[0]}
    assert f"{digests[1]} is not used" in model("status").out
    kiln.stop()
    kiln.start()
    assert _in_service(kiln) == {"classifier": digests[0]}


def test_with_nothing_sound_to_return_to_the_model_stays_and_a_copy_can_be_installed(kiln, model, tmp_path):
    old, new = load_bundle(tmp_path / "old").digest, _promoted(model, tmp_path / "new", seed=7)
    (tmp_path / "old/arrays.npz").write_bytes(b"rot")
    refused = model("rollback")
    assert refused.status == 1 and "old/arrays.npz" in refused.err and "install a sound copy" in refused.err
    assert _in_service(kiln) == {"classifier": new}
    (kiln.state_dir / "models" / new / "arrays.npz").write_bytes(b"rot")
    assert _promoted(model, tmp_path / "copy") == old
    assert _in_service(kiln) == {"classifier": old}


def _saved_anomaly_model(folder, seed):
    table = Table("kiln", _kiln_rows(np.full(1500, 20), seed))
    save_bundle(train_anomaly(table, AnomalyOptions(period_s=1)), folder)
    return load_bundle(folder).digest


def test_a_change_of_model_does_not_depend_on_what_the_disk_holds_for_another_slot(model, tmp_path):
    flue, slot = _saved_anomaly_model(tmp_path / "flue", 0), "diagnosis.models.flue.bundle"
    sections = {
        "classifier": str(_saved(tmp_path / "old")),
        "diagnosis": {"models": {"flue": {"bundle": "flue"}}},
    }
    with kiln_station(tmp_path, sections, speed=100) as kiln:
        before = _in_service(kiln)
        _saved_anomaly_model(tmp_path / "flue", 1)  # retrained in place, and never shadowed
        new = _promoted(model, tmp_path / "new", seed=7)
        assert _in_service(kiln) == {"classifier": new, slot: flue}
        shutil.rmtree(tmp_path / "flue")
        assert model("rollback").status == 0 and _in_service(kiln) == before

        _promoted(model, tmp_path / "new", seed=7)
        flue = _saved_anomaly_model(tmp_path / "next", 2)
        assert model("install", tmp_path / "next").status == model("promote", "--force").status == 0
        kiln.stop()
        kiln.start()
        assert _in_service(kiln) == {"classifier": new, slot: flue}


def test_a_first_classifier_can_be_added_and_taken_out_again(model, tmp_path):
    with kiln_station(tmp_path, speed=100) as kiln:
        _promoted(model, tmp_path / "new")
        kiln.status_once(lambda status: status["condition"] == "lit")
        assert kiln.fetch("/api/models/rollback", b"", kiln.token("engineer"))[0] == 200
        kiln.status_once(lambda status: status["condition"] == "not configured")
        kiln.stop()
    with read_journal(kiln.state_dir) as reader:
        comparer = Comparer()
        assert not any(comparer.differences(*pair) for pair in replay(reader))
