"""The reflood model against FEBA, leaving one test out, and against the two RBHT tests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.tables.reader import read_table
from smr_sim.reflood import water
from smr_sim.reflood.accuracy import RBHT_8009_ELEVATION_M, RBHT_8009_PEAK_K
from smr_sim.reflood.case import Coefficients, load_case
from smr_sim.reflood.model import RefloodRun, simulate
from smr_training.reflood_tuning import Experiment, tune
from smr_training.report import Plot, Section, new_figure, write_report
from smr_training.uq.analysis import StudyResult, run_study
from smr_training.uq.bounds import allowance
from smr_training.uq.distributions import Distribution
from smr_training.uq.models import Physics
from smr_training.uq.study import ModelChoice, ModelError, Study, Wilks, find_study, load_study

_COLUMNS = (
    "pressure_bar",
    "flooding_rate_cm_s",
    "elevation_m",
    "time_s",
    "clad_temperature_k",
    "trace_nominal_k",
)
_INLET_SUPERHEAT_K = 100.0  # assumed at elevation 0, below the lowest thermocouple
# Assumed instrument errors, as a share of each condition.
_SIGMA_SHARES = {
    "pressure_kpa": 0.02,
    "flooding_rate_m_s": 0.02,
    "average_power_kw_m": 0.02,
    "inlet_temperature_k": 0.01,
    "initial_clad_temperature_k": 0.005,
}


@dataclass(frozen=True)
class LeftOutTest:
    """A test, predicted with coefficients tuned to the others."""

    experiment: Experiment
    coefficients: Coefficients
    run: RefloodRun

    @property
    def errors_k(self) -> Floats:
        return self.experiment.at_readings(self.run) - self.experiment.clad_k

    @property
    def peak_error_k(self) -> float:
        return self.run.peak_k - self.experiment.clad_k.max()


def _experiment(name: str, readings: Floats) -> Experiment:
    """The test starts from the same temperatures as TRACE does."""
    bar, cm_s, elevation_m, time_s, clad_k, trace_k = readings[np.lexsort(readings.T[[3, 2]])].T
    elevations_m, probe = np.unique(elevation_m, return_inverse=True)
    initial_k = trace_k[time_s == 0]
    if not np.array_equal(elevation_m[time_s == 0], elevations_m):
        raise InputError("each elevation needs one row at time 0")
    if np.ptp(bar) or np.ptp(cm_s):
        raise InputError("its rows differ in pressure or flooding rate")
    case = load_case("feba").varied({"pressure_kpa": 100 * bar[0], "flooding_rate_m_s": cm_s[0] / 100})
    superheat_k = initial_k - water.saturation(100 * bar[0]).temperature_k
    shape = [(0.0, _INLET_SUPERHEAT_K), *zip(elevations_m, superheat_k, strict=True)]
    case = case.varied(
        {"initial_clad_temperature_k": initial_k.max()},
        bundle=dict(case.bundle) | {"initial_shape": shape},
        elevations_m=elevations_m.tolist(),
        duration_s=1.5 * time_s.max(),
    )
    return Experiment(name, case, probe, time_s, clad_k)


def read_tests(path: Path) -> tuple[list[Experiment], list[Floats]]:
    """The tests, and TRACE's errors in each."""
    table = read_table(path)
    matrix = table.matrix(_COLUMNS)
    for row, column in np.argwhere(np.isnan(matrix)):
        raise InputError(f"{table.place(row)}: {_COLUMNS[column]} is missing")
    experiments, trace_errors_k = [], []
    for name, rows in table.runs("test").items():
        try:
            experiments.append(_experiment(name, matrix[rows]))
        except InputError as error:
            raise InputError(f"{path}, test {name}: {error}") from None
        trace_errors_k.append(matrix[rows, -1] - matrix[rows, -2])
    if len(experiments) < 3:
        raise InputError(f"{path}: leaving one test out needs at least 3 tests, not {len(experiments)}")
    return experiments, trace_errors_k


def _rmse(*errors: Floats) -> float:
    return float(np.sqrt(np.mean(np.concatenate(errors) ** 2)))


def _bounded(test: LeftOutTest, others: Sequence[LeftOutTest]) -> StudyResult:
    """The bound for a left-out test. Its allowance comes from the errors of the others."""
    case = test.experiment.case.varied(dict(test.coefficients))
    nominal = dict(case.conditions)
    study = Study(
        model=ModelChoice(case="feba"),
        inputs={
            name: Distribution(distribution="normal", mean=nominal[name], sigma=share * nominal[name])
            for name, share in _SIGMA_SHARES.items()
        },
        samples=93,
        sobol_samples=0,
        model_error=ModelError(
            source="the other tests", errors=tuple(other.peak_error_k for other in others)
        ),
    )
    return run_study(study, Physics(case))


def _bound_line(result: StudyResult, measured_k: float) -> str:
    bound_k, total_k = result.bound.upper, result.total[1]
    return (
        f"95/95 {bound_k:.0f} + allowance {total_k - bound_k:.0f} = {total_k:.0f} K, "
        f"{total_k - measured_k:+.0f} K from measured"
    )


def _rbht(coefficients: Coefficients, feba_errors_k: Sequence[float]) -> Iterator[str]:
    slow, fast = (
        load_case(name).varied(dict(coefficients), elevations_m=[RBHT_8009_ELEVATION_M])
        for name in ("rbht-8009", "rbht-7123")
    )
    peak_k = simulate(slow).clad_k.max()
    error_k = peak_k - RBHT_8009_PEAK_K
    yield f"RBHT, predicted with those coefficients, at {RBHT_8009_ELEVATION_M} m:"
    yield f"  8009: peak {peak_k:.1f} K, measured {RBHT_8009_PEAK_K} K ({error_k:+.1f})"
    stated = {"model_error": ModelError(source="FEBA", errors=tuple(feba_errors_k))}
    study = load_study(find_study("rbht-8009"), sobol_samples=0).model_copy(update=stated)
    yield f"        {_bound_line(run_study(study, Physics(slow, RBHT_8009_ELEVATION_M)), RBHT_8009_PEAK_K)}"
    clad_k = simulate(fast).clad_k[:, 0]
    yield f"  7123: rises {clad_k.max() - clad_k[0]:.1f} K above its start; the test cooled from the start"
    yield (
        f"Approximate 95/95 allowance: {allowance(feba_errors_k, Wilks()):.0f} K from FEBA alone, "
        f"{allowance([*feba_errors_k, error_k], Wilks()):.0f} K with RBHT 8009"
    )


def _section(test: LeftOutTest) -> Section:
    figure, experiment = new_figure(height_in=4.5), test.experiment
    axes = figure.subplots()
    for probe, elevation_m in enumerate(experiment.case.elevations_m):
        rows = experiment.probe == probe
        axes.plot(test.run.time_s, test.run.clad_k[:, probe], color=f"C{probe}", label=f"{elevation_m:g} m")
        axes.plot(experiment.time_s[rows], experiment.clad_k[rows], ".", color=f"C{probe}")
    axes.set(xlabel="time_s", ylabel="clad_temperature_k", xlim=(0, 1.1 * experiment.time_s.max()))
    axes.legend()
    caption = f"Dots are measured. Lines are tuned to the other tests: RMSE {_rmse(test.errors_k):.0f} K."
    return Section(f"Test {experiment.name}", [Plot.of(figure, caption)])


def measure(folder: Path, report: Path | None = None) -> Iterator[str]:
    """Predict each FEBA test from a tuning to the others, then tune to all. Yields the result's lines."""
    experiments, trace_errors_k = read_tests(folder / "measured.csv")
    tests = []
    for experiment in experiments:
        coefficients = tune([other for other in experiments if other is not experiment])
        tests.append(LeftOutTest(experiment, coefficients, experiment.run(coefficients)))
    yield "Each test, predicted with coefficients tuned to the others:"
    for test, trace_k in zip(tests, trace_errors_k, strict=True):
        measured_k = test.experiment.clad_k.max()
        yield (
            f"  {test.experiment.name}: RMSE {_rmse(test.errors_k):.1f} K (TRACE {_rmse(trace_k):.1f}); "
            f"peak {test.run.peak_k:.1f} K, measured {measured_k:.1f} K ({test.peak_error_k:+.1f})"
        )
        others = [other for other in tests if other is not test]
        yield f"       {_bound_line(_bounded(test, others), measured_k)}"
    yield (
        f"  all {sum(map(len, trace_errors_k))} rows: RMSE {_rmse(*(test.errors_k for test in tests)):.1f} K "
        f"(TRACE {_rmse(*trace_errors_k):.1f})"
    )
    tuned = tune(experiments)
    fit_k = _rmse(*(one.at_readings(one.run(tuned)) - one.clad_k for one in experiments))
    yield f"Tuned to every test, with an RMSE of {fit_k:.1f} K on those same rows:"
    yield "coefficients:"
    yield from (f"  {name}: {value:.4g}" for name, value in tuned)
    yield from _rbht(tuned, [test.peak_error_k for test in tests])
    if report:
        write_report(report, "The reflood model against FEBA", [_section(test) for test in tests])
        yield f"Wrote {report}"
