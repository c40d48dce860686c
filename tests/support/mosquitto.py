"""A real MQTT broker on loopback, with TLS, passwords and access rules, and a client as the historian."""

import getpass
import json
import os
import signal
import socket
import subprocess
import uuid
from contextlib import contextmanager

import pytest

from support.certificates import self_signed
from support.station import until

BROKER = "/usr/sbin/mosquitto"
PASSWORD = "a long password"


class Mosquitto:
    """The box's listener has TLS. The historian's is anonymous, and its session persists."""

    def __init__(self, folder, box_rules, client_ca):
        self._folder, self._process, self.received = folder, None, []
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
            self.port, self._plain_port = one.getsockname()[1], other.getsockname()[1]
        self.url = f"mqtts://127.0.0.1:{self.port}"
        self_signed(folder, "site-ca")
        subprocess.run(["mosquitto_passwd", "-c", "-b", folder / "passwords", "box-1", PASSWORD], check=True)
        self.allow(box_rules)
        (folder / "mosquitto.conf").write_text(
            f"user {getpass.getuser()}\nlog_type all\nlog_dest file {folder}/broker.log\n"
            "max_queued_messages 0\n"
            "set_tcp_nodelay true\n"
            f"allow_anonymous true\npassword_file {folder}/passwords\nacl_file {folder}/rules\n"
            f"listener {self._plain_port} 127.0.0.1\n"
            f"listener {self.port} 127.0.0.1\ncertfile {folder}/site-ca.crt\nkeyfile {folder}/site-ca.key\n"
            + (f"require_certificate true\ncafile {client_ca}\n" if client_ca else "")
        )

    def allow(self, box_rules):
        (self._folder / "rules").write_text(f"topic readwrite #\n{box_rules}")
        if self._process:
            self._process.send_signal(signal.SIGHUP)

    @property
    def log(self):
        path = self._folder / "broker.log"
        return path.read_text() if path.exists() else ""

    def start(self):
        starts = self.log.count(" running\n")
        self._process = subprocess.Popen([BROKER, "-c", self._folder / "mosquitto.conf"])
        until(lambda: self.log.count(" running\n") > starts)

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def _client(self, program, *arguments):
        return [program, "-h", "127.0.0.1", "-p", str(self._plain_port), "-q", "1", *arguments]

    def subscribe(self):
        subprocess.run(self._client("mosquitto_sub", "-i", "historian", "-c", "-t", "#", "-E"), check=True)

    def publish(self, topic, text):
        subprocess.run(self._client("mosquitto_pub", "-t", topic, "-m", text), check=True)

    def cut_off(self, client_id):
        """A broker drops a client when another logs in under its id."""
        subprocess.run(
            self._client("mosquitto_pub", "-i", client_id, "-t", "end/cut", "-m", "null"), check=True
        )

    def collect(self):
        """All that the broker has taken so far, as the last part of each topic and its content."""
        end = f"end/{uuid.uuid4()}"
        self.publish(end, "null")
        command = self._client("mosquitto_sub", "-i", "historian", "-c", "-t", "#", "-v", "-W", "60")
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as historian:
            for line in historian.stdout:
                topic, _, payload = line.partition(" ")
                if topic == end:
                    break
                if not topic.startswith("end/"):
                    self.received.append((topic.rpartition("/")[2], json.loads(payload)))
            historian.terminate()
        return self.received


@contextmanager
def mosquitto(folder, box_rules, client_ca=None):
    if not os.path.exists(BROKER):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs mosquitto: run .ci/install-peers")
    broker = Mosquitto(folder, box_rules, client_ca)
    broker.start()
    try:
        broker.subscribe()
        yield broker
    finally:
        broker.stop()
