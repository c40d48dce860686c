"""Channels, state and alarms on their way to a historian, as docs/data-out.md sets that up."""

import os
import re
import shutil
import sqlite3
import subprocess
import threading
import time
from contextlib import closing, contextmanager

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from smr_edge.api.mqtt import Publisher
from smr_edge.api.mqtt_connection import Broker, BrokerConnection
from smr_edge.api.mqtt_messages import JournalMessages
from smr_edge.api.mqtt_position import Position
from smr_edge.core.errors import InputError, OperationError
from smr_edge.journal.reader import read_journal
from support import several_days
from support.certificates import self_signed
from support.kiln import kiln_config
from support.manual import DOCS, blocks, commands, follow, save_as_my_plant, work_in
from support.mosquitto import PASSWORD, mosquitto
from support.recording import recording
from support.station import kiln_station, until

(BOX_RULES,) = blocks("data-out", "MQTT", "text")
EXAMPLES = DOCS.parent / "examples/prometheus"


@pytest.fixture
def broker(tmp_path):
    (tmp_path / "mqtt.password").write_text(f"{PASSWORD}\n")
    with mosquitto(tmp_path, BOX_RULES) as running:
        yield running


def settings(broker):
    (example,) = map(yaml.safe_load, blocks("data-out", "MQTT", "yaml"))
    example["api"]["mqtt"]["url"] = broker.url
    return example


@contextmanager
def publishing(broker, folder):
    publisher = Publisher(kiln_config(folder, settings(broker)).api.mqtt, folder / "state", 1)
    thread = threading.Thread(target=publisher.run)
    thread.start()
    try:
        yield publisher
    finally:
        publisher.stop()
        thread.join()


def metrics(kiln):
    families = text_string_to_metric_families(kiln.fetch("/metrics")[1])
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_a_running_box_publishes_over_tls_and_takes_no_command(broker, smr, tmp_path, monkeypatch):
    work_in(tmp_path, monkeypatch)
    with kiln_station(tmp_path, settings(broker) | {"journal": {"history_period_s": 1}}) as kiln:
        controller_file = save_as_my_plant(kiln, tmp_path)
        assert "accepts this box" in follow(smr, "data-out", "MQTT")[0].out
        broker.publish("site/unit-1/requests", '{"action": "shutdown"}')
        kiln.set_aside("heat")
        kiln.plant.smoke, kiln.plant.lost = 60, {1}
        kiln.status_once(lambda status: status["state"] == "run_back")
        alarmed_unix_s = time.time()
        until(lambda: metrics(kiln)["smr_mqtt_sent_timestamp_seconds",] > alarmed_unix_s)

        scraped = metrics(kiln)
        assert scraped["smr_channel_value", "smoke", "%"] == 60 and scraped["smr_mqtt_connected",] == 1
        assert not scraped.keys() & {("smr_channel_value", name, "%") for name in ("draught", "heat")}
        assert scraped["smr_channel_quality", "draught", "bad"] == 1
        declared = set(re.findall(r"# TYPE (\w+)", kiln.fetch("/metrics")[1]))
        assert set(re.findall(r"smr_\w+", (EXAMPLES / "alerts.yml").read_text())) <= declared

        (tmp_path / "mqtt.password").write_text("wrong\n")
        assert "Not authorized" in smr("check", controller_file).err
        (tmp_path / "mqtt.password").write_text(PASSWORD)
        self_signed(tmp_path, "site-ca")
        assert "certificate verify failed" in smr("check", controller_file).err
        assert not kiln.journalled("request")

    until(lambda: broker.collect()[-1] == ("online", False))
    assert "SUBSCRIBE from historian" in broker.log and "SUBSCRIBE from smr" not in broker.log
    assert broker.received[0] == ("online", True)
    latest = dict(broker.received)
    assert latest["channels"]["channels"] == {
        "heat": {"value": None, "quality": "set_aside", "unit": "%"},
        "draught": {"value": None, "quality": "bad", "unit": "%"},
        "smoke": {"value": 60, "quality": "good", "unit": "%"},
    }
    assert latest["channels"]["setpoints"]["demand"] == {"plant": 20, "demand": 20, "unit": "%"}
    assert (latest["state"]["subject"], latest["state"]["cause"]) == ("run_back", "smoky:smoky")
    assert "smoky:smoky" in [content["subject"] for topic, content in broker.received if topic == "alarms"]


def test_days_without_the_uplink_are_sent_afterwards_whole_and_in_order(broker, tmp_path, caplog):
    state = several_days.record_several_days(tmp_path, time.time())
    with read_journal(state) as reader:
        samples, events = list(reader.history()), reader.events()

    broker.stop()
    with publishing(broker, tmp_path) as publisher:
        until(lambda: "Connection refused" in caplog.text)
        broker.allow(BOX_RULES.replace("#", "online"))  # the broker returns, but takes no data
        broker.start()
        broker.subscribe()
        until(lambda: "refused a message on site/unit-1/events: Not authorized" in caplog.text)
        broker.allow(BOX_RULES)
        until(lambda: publisher.sent_unix_s > samples[50].unix_s)
        broker.cut_off("smr-edge-1")
    with publishing(broker, tmp_path) as publisher:  # after a restart of the box
        until(lambda: publisher.sent_unix_s == samples[-1].unix_s)
        until(lambda: not JournalMessages(state).after(publisher._position, 1))

    arrived = [content for topic, content in broker.collect() if topic != "online"]
    sent = list({content["id"]: content for content in arrived}.values())
    assert len(sent) == len(samples) + len(events) > 1000 and len(arrived) - len(sent) <= 20
    assert [content["time_s"] for content in sent] == sorted(row.time_s for row in samples + events)
    heats = [content["channels"]["heat"]["value"] for content in sent if "channels" in content]
    assert heats == [row.numbers[0] for row in samples]


def test_a_broker_may_ask_for_the_boxs_certificate(tmp_path):
    def log_in(**keys):
        mqtt = {"url": broker.url, "ca_file": "site-ca.crt", **keys}
        with closing(
            BrokerConnection(Broker(kiln_config(tmp_path, {"api": {"mqtt": mqtt}}).api.mqtt), "box")
        ) as link:
            link.open(announce=False)

    files = self_signed(tmp_path)
    with mosquitto(tmp_path, BOX_RULES, client_ca=tmp_path / "box.crt") as broker:
        log_in(client=files)
        with pytest.raises(OperationError, match="closed"):
            log_in()


def test_rows_that_reuse_the_ids_of_lost_ones_are_sent(tmp_path):
    config, state = kiln_config(tmp_path, {"journal": {"history_period_s": 1}}), tmp_path / "state"
    with recording(config, state) as loop:
        loop.run(10)
    position = JournalMessages(state).after(Position(), 100)[-1].position
    with closing(sqlite3.connect(state / "journal.sqlite")) as database, database:  # as a power cut does
        database.execute("DELETE FROM history WHERE id > 7")
    with recording(config, state, loop.kiln) as loop:
        loop.run(5)
    later = JournalMessages(state).after(position, 100)
    assert [each.position.sample.id for each in later if each.topic == "channels"] == [8, 9, 10, 11, 12]


def test_a_journal_of_release_0_2_0_is_published(tmp_path):
    shutil.unpack_archive(DOCS.parent / "tests/released/state-0.2.0.tar.xz", tmp_path)
    messages = JournalMessages(tmp_path / "state").after(Position(), 100)
    samples = [message.payload for message in messages if message.topic == "channels"]
    assert (len(samples), len(messages)) == (36, 50)
    assert b'"room_temp_c":{"value":null,"quality":"bad","unit":"degC"}' in samples[-1]


@pytest.mark.parametrize(
    ("mqtt", "cause"),
    [
        ({"url": "mqtt://broker.invalid"}, "only over TLS"),
        ({"url": "mqtts://box:secret@localhost"}, "must read mqtts://HOST"),
        ({"url": "mqtt://localhost", "ca_file": "ca.crt"}, "begins with mqtts"),
        ({"url": "mqtts://localhost", "password_file": "password"}, "needs a `username`"),
        ({"url": "mqtts://localhost", "topic": "site/#"}, "topic"),
    ],
)
def test_unsafe_or_idle_settings_are_refused(tmp_path, mqtt, cause):
    with pytest.raises(InputError, match=cause):
        kiln_config(tmp_path, {"api": {"mqtt": mqtt}})


def test_promtool_accepts_the_examples(tmp_path):
    if not shutil.which("promtool"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs promtool: run .ci/install-peers")
    folder = shutil.copytree(EXAMPLES, tmp_path / "prometheus")
    self_signed(folder)
    (folder / "smr-edge.token").write_text("a token")
    for arguments in commands("data-out", "Prometheus", "promtool"):
        done = subprocess.run(["promtool", *arguments], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
