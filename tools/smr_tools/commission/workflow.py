"""Checks the inputs, takes the steps that are still to do, and gives the verdict."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from joblib import cpu_count

from smr_edge.config.controller import Config, controller_file, load_config
from smr_edge.controller.controller import Controller
from smr_edge.core.errors import InputError
from smr_edge.core.release import this_release
from smr_edge.tables.options import DEFAULT_OPTIONS, ReadOptions
from smr_sim.building import probe_plant
from smr_sim.definition import PlantDefinition, load_definition
from smr_sim.model import MODEL_FILE
from smr_tools.campaign.draw import draw_scenario
from smr_tools.commission import closed_loop, learning, runs, sizing
from smr_tools.commission.configuration import (
    refuse_slips,
    settings_digest,
    without_learned_models,
    write_configuration,
)
from smr_tools.commission.history import History, read_history
from smr_tools.commission.job import Job
from smr_tools.commission.record import LeftOut, StepOutcome, check_output_folder, opened_record
from smr_tools.commission.report import criteria_grid, verdict_line, write_commissioning_report
from smr_tools.commission.signatures import analyse_faults
from smr_tools.commission.verdict import criteria
from smr_tools.rig.lockstep import require_same_points
from smr_training.api import REPORT

_COARSEST_HISTORY_S = 60.0  # beside a model, whose `time_scale` stretches it


class CommissionOptions(NamedTuple):
    """The options of `smr commission`."""

    history: Sequence[Path] = ()
    intervals: Path | None = None
    healthy: Sequence[str] = ()
    ignore: Sequence[str] = ()
    minutes: float = 20.0
    seed: int = 0
    jobs: int | None = None
    reading: ReadOptions = DEFAULT_OPTIONS


def _choose_sizes(job: Job) -> list[str]:
    history, definition = job.history, job.definition
    period_s = sizing.row_period_s(job.config, definition) if definition else sizing.scan_period_s(job.config)
    lines = []
    if history:
        period_s = max(period_s, float(f"{history.period_s:.3g}"))
        hours = len(history.columns["run"]) * history.period_s / 3600
        lines += [
            f"The history has {hours:,.2f} hours, with a row every {history.period_s:.3g} s.",
            *history.notes,
        ]
    if definition:
        cost = sizing.model_cost(definition, period_s)
        cores = job.jobs or cpu_count()
        job.record.sizes = sizing.sizes_for_model(job.minutes, cores, period_s, definition, cost)
        lines.append(
            f"A plant hour costs {3600 * cost.per_plant_s:.2g} CPU s, and a start {cost.start_s:.2g} s. "
            f"The work is sized for {job.minutes:g} minutes on {cores} core{'s' * (cores > 1)}."
        )
        planned = runs.plan_runs(definition, job.sizes, job.seed).values()
        runs_s = sum(cost.of_run(mission.duration_s) for missions in planned for mission in missions)
        runs_s += sizing.least_tests_s(definition, cost, period_s)
        if runs_s > job.sizes.budget_s:
            lines.append(
                f"It will take longer: the fewest runs that will do take {runs_s / cores / 60:.2g} minutes."
            )
    else:
        job.record.sizes = sizing.sizes_for_history(job.minutes, period_s, len(job.channels))
    return [*lines, f"The models read {len(job.channels)} channels, every {period_s:g} s."]


def _simulate_runs(job: Job) -> list[str]:
    definition = job.require_model()
    planned = runs.plan_runs(definition, job.sizes, job.seed)
    failures = runs.write_runs(planned, job.sizes.period_s, definition, job.runs_folder, job.jobs)
    job.record.failed_runs = failures
    hours = sum(mission.duration_s for missions in planned.values() for mission in missions) / 3600
    lines = [
        f"{len(planned['healthy']) + len(planned['start_ups']):,} healthy runs, "
        f"{len(planned['labelled']):,} more for the classifier, "
        f"{len(planned['following']):,} for the forecast and "
        f"{len(planned['faults']):,} fault runs for the estimates: {hours:,.0f} plant hours."
    ]
    if failures:
        lines.append(f"The model failed in {len(failures)}, which are left out. The first was {failures[0]}")
    return lines


def _analyse_faults(job: Job) -> list[str]:
    definition = job.require_model()
    if not definition.model.faults:
        raise LeftOut("the model declares no fault")
    analysis = job.record.faults = analyse_faults(definition, runs.faults_of(definition), job.jobs)
    counts = [len(signature.changes) for signature in analysis.signatures]
    return [
        f"Of {len(counts)} faults, {counts.count(0)} show on no instrument and {counts.count(1)} on one. "
        f"Pairs that look alike: {len(analysis.look_alikes)}."
    ]


# By name: the title, and the function that gives the lines to print or raises LeftOut.
_STEPS: dict[str, tuple[str, Callable[[Job], list[str]]]] = {
    "sizes": ("Sizes", _choose_sizes),
    "runs": ("Simulated runs", _simulate_runs),
    "faults": ("Fault signatures", _analyse_faults),
    "classifier": ("Classifier", learning.train_classifier),
    "estimates": ("Learned estimates", learning.train_estimates),
    "detectors": ("Detectors", learning.train_detectors),
    "forecast": ("Forecast", learning.train_forecast),
    "history": ("Trial on history", learning.check_on_history),
    "edges": ("Edge weights", closed_loop.measure_weights),
    "sweep": ("Single-instrument sweep", closed_loop.sweep_instruments),
    "campaign": ("Campaign", closed_loop.run_unseen_campaign),
}


def take_steps(job: Job, names: Sequence[str], say: Callable[[str], object]) -> None:
    """Take those of these steps that the job's record lacks, and print the results of all."""
    record = job.record
    for number, name in enumerate(names, 1):
        title, step = _STEPS[name]
        say(f"[{number}/{len(names)}] {title}" + " (done earlier)" * (name in record.steps))
        if name not in record.steps:
            began_s = time.monotonic()
            try:
                lines, left_out = step(job), False
            except LeftOut as reason:
                lines, left_out = [str(reason)], True
            record.steps[name] = StepOutcome(
                lines=lines, left_out=left_out, seconds=time.monotonic() - began_s
            )
            record.save(job.out)
        for line in record.steps[name].lines:
            say(f"    {'Left out: ' * record.steps[name].left_out}{line}")


def _checked_model(source: Path, config: Config, has_history: bool) -> PlantDefinition | None:
    """The plant's model, tried once. None if there is only a history."""
    if not controller_file(source).with_name(MODEL_FILE).exists():
        if has_history:
            return None
        raise InputError(
            f"{source}: nothing to learn from; name the plant's model in {MODEL_FILE}, or give --history"
        )
    definition = load_definition(source)
    require_same_points(config.plant, probe_plant(definition).config)
    draw_scenario(0, definition)  # refuses a graph that no campaign run fits
    return definition


def learned_channels(
    config: Config, definition: PlantDefinition | None, history: History | None, ignore: Sequence[str]
) -> list[str]:
    """The channels that the models read."""
    names = list(config.plant.channel_index)
    if unknown := [name for name in ignore if name not in names]:
        raise InputError(f"--ignore: there is no channel named {unknown[0]!r}")
    seasonal = definition.model.seasonal if definition else ()
    if definition and (unknown := [name for name in seasonal if name not in names]):
        raise InputError(f"{definition.path}, seasonal: there is no channel named {unknown[0]!r}")
    demand = config.dispatch and config.dispatch.demand  # the grid's wish says nothing of the plant
    chosen = [
        name
        for name in names
        if name not in (*ignore, *seasonal, demand) and (not history or name in history.columns)
    ]
    if not chosen:
        raise InputError("--ignore: no channel is left to learn from")
    return chosen


def commission(source: Path, out: Path, options: CommissionOptions, say: Callable[[str], object]) -> bool:
    """Commission the plant of the controller file or folder `source`. Gives whether it is fit for autonomy.

    Bad input is refused before `out` is made. If `out` holds a stopped commissioning, it goes on.
    """
    if not options.history and (options.intervals or options.healthy or options.reading != DEFAULT_OPTIONS):
        raise InputError("--intervals, --healthy and the options for reading tables need --history")
    config, out = load_config(source), out.absolute()
    check_output_folder(out, controller_file(source).parent)
    Controller(without_learned_models(config))  # checks the formulas, and the bundles that are kept
    definition = _checked_model(source, config, bool(options.history))
    history = None
    if options.history:
        history = read_history(options.history, options.intervals, options.healthy, config, options.reading)
        if definition and history.period_s > _COARSEST_HISTORY_S * definition.model.time_scale:
            raise InputError(
                f"{options.history[0]}: its rows are {history.period_s:g} s apart, too far to show an "
                "accident; export it more finely, or leave out --history"
            )
    accidents = definition.model.accidents if definition else history.faults if history else ()
    refuse_slips(config, accidents, controller_file(source))
    channels = learned_channels(config, definition, history, options.ignore)
    inputs = {
        "configuration": settings_digest(config),
        "model": definition.digest() if definition else "",
        "history": history.digest if history else "",
        "choice of channels": ",".join(channels),
        "--minutes": f"{options.minutes:g}",
        "--seed": str(options.seed),
        "release": this_release(),
    }
    with opened_record(out, inputs) as record:
        job = Job(
            config, definition, history, channels, out, record, options.minutes, options.seed, options.jobs
        )
        take_steps(job, list(_STEPS), say)
        commissioned = write_configuration(job)
        Controller(commissioned)  # loads every bundle, as `smr run` will
        found = criteria(commissioned, record)
        record.fit_for_autonomy = all(criterion.met for criterion in found)
        write_configuration(job)  # now with the authority that the verdict allows
        write_commissioning_report(job, found, {name: title for name, (title, _) in _STEPS.items()})
        record.save(out)
    say(f"\n{criteria_grid(found).as_text()}\n\n{verdict_line(job)}.")
    say(f"The configuration is {out}. The report is {out / REPORT}")
    return record.fit_for_autonomy
