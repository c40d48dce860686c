from pathlib import Path
from typing import Annotated, Literal

import typer

from smr_tools.commands._options import SchedulerOption

_PLANT_HELP = (
    "lockstep (the default), opcua or modbus for the simulator; "
    "a URL, or 'configured' for the links in --config, for your own plant."
)


def command(
    scenarios: Annotated[
        list[str] | None,
        typer.Argument(help="Files, folders or shipped names; all of the plant's if none."),
    ] = None,
    plant: Annotated[list[str] | None, typer.Option(metavar="CONNECTION|URL", help=_PLANT_HELP)] = None,
    config: Annotated[
        Path | None,
        typer.Option(help="The controller's file or folder, with any model.yaml; the reference one if none."),
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder for junit.xml and report.html.")] = Path(
        "hil-results"
    ),
    seed: Annotated[int | None, typer.Option(min=0, help="Run on this plant, not the scenario's.")] = None,
    step_s: Annotated[
        float | None, typer.Option(min=0.001, help="A shorter time step than the model file's.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Lock-step runs at once; one a core if none.")
    ] = None,
    speed: Annotated[
        float | None,
        typer.Option(min=1, max=1e6, help="Times real time; 20 for opcua or modbus, and else 1."),
    ] = None,
    controller: Annotated[str | None, typer.Option(metavar="URL", help="The API of another box.")] = None,
    token_file: Annotated[Path | None, typer.Option(help="That box's operator token.")] = None,
    ca_file: Annotated[Path | None, typer.Option(help="The certificate that vouches for that box.")] = None,
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Where that box finds the plant.")
    ] = None,
    tags: Annotated[Path | None, typer.Option(help="Maps faults to the tags of your own plant.")] = None,
    autonomous: Annotated[
        bool, typer.Option("--autonomous", help="Let the rig write to your own plant.")
    ] = False,
    list_only: Annotated[bool, typer.Option("--list", help="Name the scenarios and run none.")] = False,
    campaign: Annotated[
        int | None, typer.Option(min=1, metavar="RUNS", help="Draw random scenarios, from --seed on.")
    ] = None,
    draw: Annotated[
        Literal["plant-faults", "missions", "accidents"] | None,
        typer.Option(help="A campaign of this kind of run alone."),
    ] = None,
    days: Annotated[
        int | None,
        typer.Option(min=1, max=400, help="A long campaign: each plant is left alone for so long."),
    ] = None,
    failure_days: Annotated[
        float | None,
        typer.Option(min=0.01, max=1e9, help="The mean time between its instruments' failures; 10 if none."),
    ] = None,
    ageing_speed: Annotated[
        float | None, typer.Option(min=0, max=1e4, help="Multiplies its plants' ageing; 1 if none.")
    ] = None,
    so_far: Annotated[
        bool, typer.Option("--so-far", help="Sum up the days that it has done, and run none.")
    ] = False,
    period_s: Annotated[float | None, typer.Option(min=0.1, help="A campaign's scan period.")] = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Run scenarios against the controller, and judge them."""
    from smr_edge.core.errors import InputError, OperationError
    from smr_tools.rig import options, reports, suite

    rates = {"failure_days": failure_days, "ageing_speed": ageing_speed}
    given_rates = {name: rate for name, rate in rates.items() if rate is not None}
    if (given_rates or so_far) and not days:
        raise InputError("--failure-days, --ageing-speed and --so-far need --days")
    if campaign:
        from smr_tools.commands import _campaigns
        from smr_training.parallel import on_cluster

        if scenarios or plant or controller or tags or speed or step_s or list_only:
            raise InputError("a campaign draws its own scenarios, and runs them in lock-step")
        first = 1 if seed is None else seed
        asked = _campaigns.Asked(range(first, first + campaign), config, period_s, out, jobs)
        if days and draw:
            raise InputError("give either --days or --draw")
        with on_cluster(scheduler):
            if days:
                _campaigns.long_campaign(asked, days, given_rates, so_far)
            elif draw == "missions" or draw == "accidents":
                _campaigns.drawn_campaign(asked, draw)
            else:
                _campaigns.mixed_campaign(asked, only_plant_faults=draw == "plant-faults")
        return
    if period_s or scheduler or days or draw:
        raise InputError("--period-s, --scheduler, --days and --draw need --campaign")
    setup = options.setup_from(plant or (), config, step_s, speed, tags)
    setup = options.with_box(setup, controller, token_file, ca_file, listen)
    found = suite.find_scenarios(scenarios or (), setup.plant_urls is not None, config)
    width = max(len(scenario.name) for scenario in found)
    if list_only:
        for scenario in found:
            print(f"{scenario.name:{width}} {scenario.duration_s:7.0f} s  {scenario.description}")
        return
    if setup.plant_urls is not None:
        options.check_own_plant(found if scenarios else (), setup, autonomous)
    if seed is not None:
        found = [scenario.model_copy(update={"seed": seed}) for scenario in found]
    configs = [suite.config_for(scenario, setup) for scenario in found]
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: is a file; name a folder")
    runs = suite.run_all(list(zip(found, configs, strict=True)), setup, jobs)
    out.mkdir(parents=True, exist_ok=True)  # fail now, and not after the runs

    outcomes = []
    try:
        for outcome in runs:
            outcomes.append(outcome)
            print("\n".join(reports.lines(outcome, width)), flush=True)
    finally:  # an interrupted run keeps what it had finished
        if outcomes:
            outcomes += reports.unfinished(found[len(outcomes) :])
            reports.write_junit(out / "junit.xml", outcomes)
            reports.write_html(out / "report.html", outcomes, configs)
            print(f"{reports.tally(outcomes)}; see {out / 'report.html'} and {out / 'junit.xml'}")
    if failed := [outcome.scenario.name for outcome in outcomes if outcome.problems]:
        raise OperationError(f"not passed: {', '.join(failed)}")
    if all(outcome.skipped for outcome in outcomes):
        raise OperationError("no scenario could be run this way")
