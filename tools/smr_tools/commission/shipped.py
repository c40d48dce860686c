"""The reference plant's estimates: commissioning's training steps, at their largest size."""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from smr_edge.config.controller import load_config
from smr_edge.config.loading import shipped
from smr_sim.definition import load_definition
from smr_tools.commission.job import Job
from smr_tools.commission.record import Record
from smr_tools.commission.runs import plan_runs, write_runs
from smr_tools.commission.sizing import MOST_MINUTES
from smr_tools.commission.workflow import learned_channels, take_steps
from smr_tools.deploy.config_copy import copy_bundle

COMMISSIONED = ("estimates",)


def build(models_dir: Path, names: Sequence[str], say: Callable[[str], object]) -> None:
    """Make these bundles as `smr commission configs --minutes 10000` does, without its tests."""
    config, definition = load_config(shipped("configs")), load_definition(shipped("configs"))
    channels = learned_channels(config, definition, None, ())
    with TemporaryDirectory() as folder:
        # One job, since a worker would spend longer compiling the reference plant than simulating it.
        job = Job(config, definition, None, channels, Path(folder), Record(inputs={}), MOST_MINUTES, 0, 1)
        take_steps(job, ["sizes"], say)
        planned = plan_runs(definition, job.sizes, job.seed)
        del planned["labelled"]  # only the classifier learns from these
        write_runs(planned, job.sizes.period_s, definition, job.runs_folder, job.jobs)
        take_steps(job, names, say)
        for name in names:
            copy_bundle(job.bundle_folder(name), models_dir / name)
