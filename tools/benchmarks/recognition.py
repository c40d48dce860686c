"""The classifier on the reference plant, with plant parameters and noise that it never saw."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from smr_edge.bundles.bundle import Bundle
from smr_edge.core.findings import Readings
from smr_edge.diagnosis.recognition.classifier import ConditionClassifier
from smr_edge.diagnosis.recognition.recogniser import Recogniser
from smr_sim.missions import random_mission, record_mission
from smr_sim.pwr.faults import ACCIDENTS
from smr_sim.pwr.reference import reference_plant
from smr_training.classifier.evaluation import Trial, share, started_midway, try_out
from smr_training.classifier.paper import train_paper
from smr_training.classifier.recipe import Recipe
from smr_training.classifier.report import per_class, percent
from smr_training.classifier.runs import LabelledRuns
from smr_training.dataset import SEEDS_PER_SET, late_accident_missions, missions, restless_missions
from smr_training.report import Grid
from smr_training.shipped.classifier import plant_runs

_NAMED_WITHIN_S = 30
_PAPER_RUNS, _PAPER_RUN_S, _SCAN_S = 20, 1455.0, 0.1  # 291,000 rows at 10 Hz


def measure(bundle: Bundle, seed: int, runs: int, paper: bool) -> Iterator[str]:
    """Test a classifier on new simulated plants, in normal runs and accidents. Yields the result's lines."""
    model = ConditionClassifier.of(bundle)
    simulated = partial(plant_runs, channels=bundle.input_names, classes=model.settings.classes)
    normal = simulated(missions(seed, runs, 0, 0))
    yield f"{runs} normal runs, some with fouling, a room leak or a failed actuator:"
    yield _normal_table(model, normal, simulated(restless_missions(seed, runs)))
    grid = per_class(try_out(model, normal))
    yield Grid(grid.header, [row for row in grid.rows if row[1]]).as_text()
    each = max(1, runs // 5)
    early, late = missions(seed + 1, 0, 0, each), late_accident_missions(seed + 1, each)
    for when, planned in (("within minutes of a rest", early), ("in or after large moves", late)):
        yield f"\nAccidents {when}, timed from when a channel first moves by five times its noise:"
        yield _accident_table(try_out(model, simulated(planned)))
    yield f"\nA 0.1 s scan costs {_scan_cost_us(bundle):.0f} microseconds of CPU time on average."
    if paper:
        yield _shuffled_rows(seed)


def _normal_table(model: ConditionClassifier, data: LabelledRuns, restless: LabelledRuns) -> str:
    """Each run loses another channel, so that all channels are covered."""
    missing, stuck, biased = (data.values.copy() for _ in range(3))
    plant = reference_plant()
    for index, rows in enumerate(data.runs):
        column, later = index % len(data.inputs), rows[len(rows) // 5 :]
        channel = plant.channels[plant.channel_index[data.inputs[column].name]]
        missing[later, column], stuck[later, column] = np.nan, data.values[later[0], column]
        biased[later, column] += 0.05 * (channel.high - channel.low) * (not channel.discrete)
    variants = {
        "As simulated": data,
        "Started at any moment": started_midway(data),
        "One channel missing": replace(data, values=missing),
        "One channel stuck": replace(data, values=stuck),
        "One channel 5 % of range high": replace(data, values=biased),
        "Other runs, a new target every 10 to 150 s": restless,
    }
    lines = []
    for name, variant in variants.items():
        trial = try_out(model, variant)
        false_runs = sum(bool(trial.called_fault[run].any()) for run in variant.runs)
        lines.append([name, percent(trial.accuracy), percent(trial.unknown_share), false_runs])
    return Grid(["", "Rows right", "Unknown", "Runs with a false accident"], lines).as_text() + "\n"


def _accident_table(trial: Trial) -> str:
    data, rows = trial.data, []
    for name in ACCIDENTS:
        label, delays_s, misnamed = data.classes.index(name), [], 0
        for run in data.runs:
            if len(shown := run[data.labels[run] == label]):
                called = run[trial.called_fault[run]]
                named_s = data.times_s[called[trial.answers.classes[called] == label]].min(initial=np.inf)
                delays_s.append(named_s - data.times_s[shown[0]])
                misnamed += bool(len(called) and trial.answers.classes[called[0]] != label)
        in_time = percent(share(np.array(delays_s) <= _NAMED_WITHIN_S))
        rows.append(
            [name, len(delays_s), in_time, float(np.median(delays_s)), float(max(delays_s)), misnamed]
        )
    header = ["", "Runs", f"Within {_NAMED_WITHIN_S} s", "Median, s", "Longest, s", "Misnamed at first"]
    return Grid(header, rows).as_text()


def _scan_cost_us(bundle: Bundle) -> float:
    recording, plant = record_mission(random_mission(1, 600), _SCAN_S), reference_plant()
    recogniser, quality = Recogniser(bundle, plant, _SCAN_S), np.zeros(len(plant.channels), np.uint8)
    scans = [
        Readings(t, row, quality) for t, row in zip(recording.time_s.tolist(), recording.values, strict=True)
    ]
    started_s = time.process_time()
    for readings in scans:
        recogniser.step(readings)
    return 1e6 * (time.process_time() - started_s) / len(scans)


def _shuffled_rows(seed: int) -> str:
    """The paper's experiment: one table of normal conditions at 10 Hz, with its rows shuffled."""
    first = SEEDS_PER_SET * (seed + 2)
    planned = [random_mission(first + index, _PAPER_RUN_S) for index in range(2 * _PAPER_RUNS)]
    data, unseen = (
        plant_runs(part, _SCAN_S, list(reference_plant().channel_index))
        for part in (planned[::2], planned[1::2])
    )
    data, unseen = (replace(part, classes=part.healthy) for part in (data, unseen))
    bundle = train_paper(data, data.labels >= 0, Recipe())
    shuffled = bundle.manifest.model_dump()["scores"]["shuffled_row_accuracy"]
    by_run = try_out(ConditionClassifier.of(bundle), unseen).accuracy
    return (
        f"Paper's recipe, {len(data.labels):,} rows of {len(np.unique(data.labels))} conditions: "
        f"{percent(shuffled)} of shuffled rows, {percent(by_run)} on other runs."
    )
