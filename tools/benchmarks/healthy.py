"""False alarms of the classifier and the detectors over many hours of normal operation with manoeuvres."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.event_logs import learned_log, onsets
from benchmarks.healthy_detectors import count_alarms, count_symptoms
from smr_edge.bundles.bundle import Bundle, digest_of, load_bundle
from smr_edge.config.controller import load_config
from smr_edge.config.loading import shipped
from smr_edge.core.errors import InputError
from smr_edge.core.files import replacing
from smr_edge.core.frame import Floats
from smr_edge.diagnosis.recognition.classifier import ConditionClassifier
from smr_edge.diagnosis.recognition.features import Mask, Rows
from smr_edge.diagnosis.recognition.streams import Streams
from smr_sim.missions import random_mission, record_mission
from smr_sim.pwr.reference import reference_plant
from smr_training.classifier.runs import encode_labels
from smr_training.dataset import SEEDS_PER_SET
from smr_training.shipped.off_design import off_design

PERIOD_S = 1.0
_RUNS_IN_BLOCK, _RUN_HOURS = 50, 4.0
_FORMAT_VERSION = 1


def measure(
    bundle: Bundle, hours: float, seed: int, progress: Path, detectors: bool, is_off_design: bool
) -> Iterator[str]:
    """Blocks that `progress` holds are not run again, unless the model or the configuration changed."""
    run_s = round(3600 * min(hours, _RUN_HOURS))
    seeds = range(SEEDS_PER_SET * seed + 1, SEEDS_PER_SET * seed + 1 + math.ceil(3600 * hours / run_s))
    setup = f"{bundle.digest} {_configuration_digest()} {'with' if detectors else 'without'} detectors"
    setup += f" {_estimates().digest} {'off' if is_off_design else 'on'} design"
    blocks, total = _load(progress), Counter[str]()
    for first in range(0, len(seeds), _RUNS_IN_BLOCK):
        block = seeds[first : first + _RUNS_IN_BLOCK]
        key = f"{setup}, {block}, {run_s} s"
        if key not in blocks:
            blocks[key] = _fly_block(bundle, block, run_s, detectors, is_off_design)
            with replacing(progress) as scratch:
                scratch.write_text(
                    json.dumps({"format_version": _FORMAT_VERSION, "blocks": blocks}, indent=1)
                )
        total.update(blocks[key])
        yield f"{total['rows'] * PERIOD_S / 3600:,.0f} h: {total['false_accidents']} false accidents"
    yield f"Rows named rightly: {100 * total['right_rows'] / total['rows']:.3f} % of {total['rows']:,}"
    for name in sorted(total.keys() - {"rows", "right_rows", "hours"}):
        yield f"{name}: {total[name]:,}"


def _estimates() -> Bundle:
    return load_bundle(shipped("models", "estimates"))


def _configuration_digest() -> str:
    config = load_config(None)
    text = "".join(part.model_dump_json() for part in (config.plant, config.graph, config.diagnosis) if part)
    return digest_of(np.array(text))[:16]


def _load(progress: Path) -> dict[str, dict[str, float]]:
    if not progress.exists():
        return {}
    try:
        saved = json.loads(progress.read_bytes())
        if saved["format_version"] == _FORMAT_VERSION:
            return dict(saved["blocks"])
    except (ValueError, KeyError, TypeError):
        pass
    raise InputError(f"{progress}: is not a progress file of this command; name another")


def _fly_block(
    bundle: Bundle, seeds: range, run_s: int, detectors: bool, is_off_design: bool
) -> dict[str, float]:
    model, plant = ConditionClassifier.of(bundle), reference_plant()
    values = np.empty((run_s, len(seeds), len(plant.channels)))
    setpoints = np.empty((run_s, len(seeds), len(plant.setpoints)))
    labels = np.empty((run_s, len(seeds)), dtype=np.intp)
    for index, seed in enumerate(seeds):
        mission = random_mission(seed, run_s)
        recording = record_mission(off_design(mission) if is_off_design else mission, PERIOD_S)
        values[:, index], setpoints[:, index] = recording.values, recording.setpoints
        labels[:, index] = encode_labels(recording.labels, model.settings.classes)[1]
    counts = _count_recognitions(model, values, bundle.columns_in(plant), labels, seeds)
    if detectors:
        counts |= count_alarms(recording.time_s, values, PERIOD_S) | count_symptoms(
            values, setpoints, PERIOD_S
        )
        estimates, learned = _estimates(), Counter({"learned_events": 0})
        for index, seed in enumerate(seeds):
            for time_s, event in onsets(learned_log(estimates, values[:, index])):
                learned.update(
                    ["learned_events", f"learned_events:{event.source} at {time_s} s of seed {seed}"]
                )
        counts |= learned
    return counts


def _count_recognitions(
    model: ConditionClassifier, values: Floats, columns: Rows, labels: Rows, seeds: range
) -> dict[str, float]:
    streams, steps_s = Streams(model, len(seeds)), np.full(len(seeds), PERIOD_S)
    answers = [streams.step(row[:, columns], steps_s)[:3] for row in values]
    named, _, unknown = map(np.array, zip(*answers, strict=True))
    accidents = _onsets(~model.healthy[named])
    counts: dict[str, float] = {
        "rows": named.size,
        "right_rows": int((named == labels).sum()),
        "changes_of_condition": int((labels[1:] != labels[:-1]).sum()),
        "false_accidents": len(accidents),
        "unknown_spells": len(_onsets(unknown)),
        "unknown_rows": int(unknown.sum()),
    }
    for row, run in accidents[:20]:
        counts[
            f"false_accidents:{model.settings.classes[named[row, run]]} at {row + 1} s of seed {seeds[run]}"
        ] = 1
    return counts


def _onsets(flags: Mask) -> Rows:
    return np.argwhere(np.diff(flags, axis=0, prepend=False) & flags)
