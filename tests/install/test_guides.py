"""Follows the manual's three guides to the letter, on the plant of examples/heat_pipe."""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import yaml

INSTRUCTION = re.compile(r"(?P<verb>Edit|Add\sto|Save\sas)\s`(?P<path>[^`]+)`(\sto\sread)?:$")
GUIDE_PORT = "5021"
DEPLOYED = "examples/heat_pipe_plc"
PATIENCE_S = 90


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def shows(output, expected):
    """Each expected line is there. Runs of spaces are alike."""
    lines = [" ".join(line.split()) for line in output.splitlines()]
    patterns = (".*".join(map(re.escape, " ".join(line.split()).split("..."))) for line in expected)
    return all(any(re.fullmatch(pattern, line) for line in lines) for pattern in patterns)


class Terminal:
    def __init__(self, folder):
        self.folder, self.port, self.jobs, self.typed = folder, free_port(), [], []
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("SMR_")}
        self.environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.environment["XDG_STATE_HOME"] = str(folder / "home")

    def type(self, line, expected):
        self.typed.append(line)
        print(f"{time.strftime('%X')} $ {line}", flush=True)
        match shlex.split(line):
            case ["export", setting]:
                self.environment.update([setting.split("=")])
            case ["kill", job, "&&", "wait", _]:
                process = self.jobs.pop(int(job.removeprefix("%")) - 1)
                process.terminate()
                assert process.wait(PATIENCE_S) == 0
            case [*words, "&"]:
                self.start(words, expected)
            case words:
                self.run(words, expected)

    def options(self, words):
        ports = ["--port", self.port] if words[0] == "python" else []
        ports += ["--http-port", "0"] if words[:2] == ["smr", "run"] else []
        return {"args": words + ports, "cwd": self.folder, "env": self.environment, "text": True}

    def start(self, words, expected):
        log = self.folder / f"job-{len(self.typed)}.log"
        with log.open("w") as file:
            self.jobs.append(subprocess.Popen(**self.options(words), stdout=file, stderr=file))
        deadline_s = time.monotonic() + PATIENCE_S
        while not shows(log.read_text(), expected):
            assert time.monotonic() < deadline_s and self.jobs[-1].poll() is None, log.read_text()
            time.sleep(0.2)

    def run(self, words, expected):
        """As a user would, ask for the status again until it has changed. All else must work at once."""
        deadline_s = time.monotonic() + PATIENCE_S * (words[:2] == ["smr", "status"])
        while True:
            done = subprocess.run(**self.options(words), capture_output=True, timeout=600)
            if done.returncode == 0 and shows(done.stdout, expected):
                return print(done.stdout)
            alive = all(job.poll() is None for job in self.jobs)
            assert alive and time.monotonic() < deadline_s, (words, expected, done.stdout + done.stderr)
            time.sleep(1.5)

    def close(self):
        for job in self.jobs:
            job.kill()
            job.wait()
        for log in sorted(self.folder.glob("job-*.log")):
            print(log.name, log.read_text())


def follow(checkout, page, tmp_path):
    """Do all that a page says. Gives the subcommands that it used."""
    shutil.copytree(checkout / "examples", tmp_path / "examples")
    with closing(Terminal(tmp_path)) as terminal:
        plant_file = tmp_path / DEPLOYED / "plant.yaml"
        plant_file.write_text(plant_file.read_text().replace(GUIDE_PORT, terminal.port))
        guide = (checkout / "docs" / page).read_text().replace(GUIDE_PORT, terminal.port)
        parts = re.split(r"\n```(console|yaml)\n(.*?)```\n", guide, flags=re.DOTALL)
        for lead, kind, body in zip(parts[::3], parts[1::3], parts[2::3], strict=False):
            if kind == "yaml":
                instruction = INSTRUCTION.search(lead.strip())
                assert instruction, f"the guide does not say where this goes:\n{body}"
                mode = {"Edit": "w", "Add": "a", "Save": "x"}[instruction["verb"].split()[0]]
                with (tmp_path / instruction["path"]).open(mode) as file:
                    file.write(body)
            else:
                for entry in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:]:
                    line, *expected = entry.splitlines()
                    terminal.type(line, expected)
        assert not terminal.jobs, "the guide leaves a program running"
    return {line.split()[1] for line in terminal.typed}


def test_deploy_takes_a_plc_to_autonomous_control(request, tmp_path):
    steps = {"init", "import-tags", "check", "run", "request", "incident", "replay"}
    assert steps <= follow(request.config.rootpath, "deploy.md", tmp_path)
    # The other two guides start from a copy of what this one makes.
    for name in ("controller.yaml", "plant.yaml", "graph.yaml"):
        made, shipped = ((tmp_path / folder / name).read_text() for folder in ("my-plant", DEPLOYED))
        assert yaml.safe_load(made) == yaml.safe_load(shipped)


def test_test_in_the_loop_passes_on_a_model_and_on_a_plc(request, tmp_path):
    steps = {"hil", "measure-graph", "sweep"}
    assert steps <= follow(request.config.rootpath, "test-in-the-loop.md", tmp_path)
    for folder in ("my-reactor", "my-loop"):
        assert 'failures="0"' in (tmp_path / folder / "results/junit.xml").read_text()


def test_retrain_takes_a_record_to_a_model_in_service(request, tmp_path):
    steps = {"export", "train", "predict", "run", "model"}
    assert steps <= follow(request.config.rootpath, "retrain.md", tmp_path)
