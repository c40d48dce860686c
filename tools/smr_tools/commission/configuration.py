"""Puts the user's files and what was learned together, as the configuration in the output folder."""

import hashlib
import shutil
from pathlib import Path
from typing import Any

import yaml

from smr_edge.bundles.bundle import is_bundle, load_bundle
from smr_edge.config.controller import Config, load_config, with_paths
from smr_edge.config.slips import find_slips
from smr_edge.core.errors import InputError
from smr_edge.core.files import replacing
from smr_edge.journal.setup import Setup
from smr_sim.definition import PlantDefinition
from smr_sim.model import MODEL_FILE
from smr_tools.commission.job import Job
from smr_tools.deploy.config_copy import copy_bundle
from smr_training.anomaly.balances import Fit, with_fit

LEARNED_STAGES = ("estimates", "forecast")
_SECTIONS_IN_FILES = ("plant", "graph", "diagnosis", "margins")
_GENERAL_DETECTOR = "whole_plant"
_HEADING = "# Written by `smr commission`, which replaces this file if it is run on this folder again.\n"


def without_learned_models(config: Config) -> Config:
    """The configuration without the models that commissioning trains."""
    stages = {name: section for name, section in config.stages.items() if name not in LEARNED_STAGES}
    rules = {
        row: rule
        for row, rule in config.supervision.consequences.items()
        if not row.startswith(LEARNED_STAGES)
    }
    supervision = config.supervision.model_copy(update={"consequences": rules})
    return config.model_copy(update={"classifier": None, "stages": stages, "supervision": supervision})


def settings_digest(config: Config) -> str:
    """Changes with any setting that affects a decision, but not with the models that are replaced."""
    stages = config.as_written().get("stages", {})
    own_keys = [
        {key: value for key, value in stages.get(name, {}).items() if key != "bundle"}
        for name in LEARNED_STAGES
    ]
    settings = [Setup.of(without_learned_models(config)).digest, own_keys, config.supervision.model_dump()]
    return hashlib.sha256(repr(settings).encode()).hexdigest()[:16]


def refuse_slips(config: Config, accidents: tuple[str, ...], source: Path) -> None:
    """Refuse a setting that could not work even once every model is trained."""
    document = config.as_written()
    document["stages"] = {name: {"bundle": source} for name in LEARNED_STAGES} | document.get("stages", {})
    document.setdefault("supervision", {})["accidents"] = (*config.supervision.accidents, *accidents)
    document["classifier"] = source
    if slips := find_slips(Config.model_validate(document)):
        raise InputError("\n".join(f"{source}, {slip.key}: {slip.cause}" for slip in slips))


def _document(job: Job) -> dict[str, Any]:
    config, record = job.config, job.record
    if record.balance_limits:
        fit = Fit(record.balance_coefficients, record.balance_limits, {})
        config = config.model_copy(update={"diagnosis": with_fit(config.diagnosis, fit)})
    document = config.as_written()
    document["authority"] = config.authority if record.fit_for_autonomy else "advisory"

    document.pop("classifier", None)
    if record.has_done("classifier"):
        _add_classifier(document, job.bundle_folder("classifier"))
    stages = document.setdefault("stages", {})
    for name in LEARNED_STAGES:
        if record.has_done(name):
            stages[name] = stages.get(name, {}) | {"bundle": job.bundle_folder(name)}
        elif stages.pop(name, None) is not None:  # its facts are gone, and so are the rows for them
            rules = document.get("supervision", {}).get("consequences", {})
            for row in [row for row in rules if row.startswith(name)]:
                del rules[row]
    if job.bundle_folder("anomaly").exists():
        models = document.setdefault("diagnosis", {}).setdefault("models", {})
        models[_GENERAL_DETECTOR] = {"bundle": job.bundle_folder("anomaly")}
    if config.graph and record.edges:
        weights = {measured.edge: measured.weights for measured in record.edges}
        for name, edge in zip(config.graph.edges_by_id, document["graph"]["edges"], strict=True):
            edge.update(weights.get(name, {}))
    return document


def _add_classifier(document: dict[str, Any], folder: Path) -> None:
    """Its faults become the accidents. The graph keeps only the conditions that it can name."""
    settings: dict[str, Any] = load_bundle(folder).manifest.settings
    classes, supervision = settings["classes"], document.setdefault("supervision", {})
    faults = [name for name in classes if name not in settings["healthy"]]
    document["classifier"] = folder
    supervision["accidents"] = list(dict.fromkeys([*supervision.get("accidents", ()), *faults]))
    graph = document.get("graph") or {}
    for node in graph.get("nodes", {}).values():
        if node.get("condition") not in classes:
            node.pop("condition", None)
    for edge in graph.get("edges", ()):
        if "conditions" in edge:
            edge["conditions"] = [name for name in edge["conditions"] if name in classes]


def _write_yaml(path: Path, document: object) -> None:
    text = yaml.safe_dump(document, sort_keys=False, allow_unicode=True, default_flow_style=None, width=110)
    with replacing(path) as scratch:
        scratch.write_text(_HEADING + text, encoding="utf-8")


def _write_model_file(definition: PlantDefinition, out: Path) -> None:
    """The model stays where it is, since it may read any file beside it."""
    document = with_paths(definition.model.model_dump(exclude_unset=True), str)
    source, _, class_name = (definition.model.python or "").rpartition(":")
    if source.endswith(".py"):
        document["python"] = f"{definition.path.parent / source}:{class_name}"
    _write_yaml(out / MODEL_FILE, document)


def write_configuration(job: Job) -> Config:
    """Write the configuration as it stands, and load it. Its authority is advisory until it is found fit."""
    out, given = job.out, dict[Path, str]()

    def moved(path: Path) -> str:
        if path.is_relative_to(out):
            return path.relative_to(out).as_posix()
        if path == job.config.api.console:
            return Path(shutil.copyfile(path, out / "console.yaml")).name
        if not is_bundle(path):
            return str(path)  # a certificate, a key or a password, which is never copied
        name = given.setdefault(path, f"models/given-{len(given) + 1}-{path.name}")
        copy_bundle(path, out / name)
        return name

    document = with_paths(_document(job), moved)
    for section in _SECTIONS_IN_FILES:
        if document.get(section):
            _write_yaml(out / f"{section}.yaml", document[section])
            document[section] = f"{section}.yaml"
    if job.definition:
        _write_model_file(job.definition, out)
    _write_yaml(out / "controller.yaml", document)
    return load_config(out)
