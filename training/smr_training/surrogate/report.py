"""What a trained surrogate achieved, for the terminal and as an HTML report. All comes from the bundle."""

from pathlib import Path
from typing import Any

import numpy as np

from smr_edge.bundles.bundle import Bundle
from smr_edge.margins.surrogate import Surrogate, SurrogateSettings
from smr_edge.margins.surrogate_targets import split_targets
from smr_training.report import Grid, Plot, Section, new_figure, write_report
from smr_training.surrogate.training import Validation

_WEAK_R2 = 0.1
_SHUFFLED_ROWS = 200


def _method_name(settings: SurrogateSettings) -> str:
    if settings.method != "blend":
        return settings.method
    members = (f"{100 * weight:.0f} % {method}" for method, weight in settings.weights.items())
    return f"a blend of {', '.join(members)}"


def _methods_grid(settings: SurrogateSettings, scores: dict[str, Any]) -> Grid:
    rows: list[tuple[object, ...]] = []
    if baseline := scores.get("baseline"):
        rows.append(("baseline", baseline["rmse"], f"{baseline['r2']:.4f}", "", ""))
    most_rows = max(score.get("rows", 0) for score in scores["methods"].values())
    for name, score in scores["methods"].items():
        remark = "<- chosen" if name == settings.method else ""
        if score.get("rows", 0) < most_rows:
            remark = f"dropped after {score['rows']:,} rows"
        rows.append((name, score["rmse"], f"{score['r2']:.4f}", f"{score['loss']:.4f}", remark))
    return Grid(("method", "RMSE", "R²", "loss", ""), rows)


def _result_lines(settings: SurrogateSettings, scores: dict[str, Any]) -> list[str]:
    lines = [
        f"{settings.target}: {_method_name(settings)} on a {settings.target_axis.warp} scale, from "
        f"{scores['rows']:,} rows in {scores['groups']:,} groups; "
        f"left out: RMSE {scores['rmse']:.4g}, R² {scores['r2']:.4f}"
    ]
    if "covered" in scores:
        by_fifth = ", ".join(f"{100 * share:.0f}" for share in scores["covered_by_fifth"])
        lines.append(
            f"The 95 % interval covers {100 * scores['covered']:.1f} % of the left-out rows that set its "
            f"width; from the lowest fifth of {settings.target} to the highest, {by_fifth} %."
        )
    if settings.approximate:
        lines.append(f"The interval is approximate: it rests on only {scores['groups']} groups.")
    if scores["r2"] < _WEAK_R2:
        lines.append(
            f"The inputs explain almost nothing of {settings.target} in the rows that were left out."
        )
    return lines


def summary_lines(bundle: Bundle) -> list[str]:
    """For each target: the columns used, each method's error, and the model that was chosen."""
    lines: list[str] = []
    for target, own in split_targets(bundle).items():
        settings = SurrogateSettings.model_validate(own.manifest.settings)
        scores: dict[str, Any] = own.manifest.scores
        lines += [*([""] if lines else []), f"{target} from {', '.join(own.input_names)}"]
        if "methods" in scores:  # a fuel model is not cross-validated
            table = _methods_grid(settings, scores).as_text()
            lines += [*scores.get("notes", ()), "", table, "", *_result_lines(settings, scores)]
    return lines


def _errors_plot(settings: SurrogateSettings, validation: Validation) -> Plot:
    figure = new_figure(height_in=3.8)
    parity, errors = figure.subplots(1, 2)
    truth, mean, covered = validation.truth, validation.mean, validation.covered
    below, above = validation.lower - mean, validation.upper - mean
    errors.vlines(mean, below, above, color="0.82", linewidth=1, label="95 % interval")
    for rows, colour, label in ((covered, "C0", "inside it"), (~covered, "C3", "outside it")):
        parity.plot(mean[rows], truth[rows], ".", color=colour, markersize=3)
        errors.plot(mean[rows], (truth - mean)[rows], ".", color=colour, markersize=3, label=label)
    ends = [truth.min(), truth.max()]
    parity.plot(ends, ends, color="black", linewidth=0.6)
    parity.set(xlabel=f"predicted {settings.target}", ylabel=f"true {settings.target}")
    errors.set(xlabel=f"predicted {settings.target}", ylabel="true minus predicted")
    if settings.target_axis.warp == "log":
        parity.set(xscale="log", yscale="log")
        errors.set(xscale="log")
    figure.legend(loc="outside upper right", ncols=3)
    return Plot.of(figure, f"{len(truth):,} rows, each predicted by a model that did not see its group.")


def _inputs_grid(model: Surrogate, validation: Validation) -> Grid:
    settings, x = model.settings, validation.x[:_SHUFFLED_ROWS]
    predicted = model.mean(x)
    rows = []
    for index, name in enumerate(model.inputs):
        shuffled = x.copy()
        shuffled[:, index] = np.roll(x[:, index], 1)  # the stored rows are in random order
        effect = float(np.sqrt(np.mean(np.square(model.mean(shuffled) - predicted))))
        if name in settings.categories:
            scale, domain = "categories", ", ".join(settings.categories[name])
        else:
            scale = settings.axes[index].warp
            domain = f"{settings.low[index]:.5g} to {settings.high[index]:.5g}"
        rows.append((name, scale, domain, effect))
    return Grid(("Input", "Scale", "Domain", "Effect"), sorted(rows, key=lambda row: -row[-1]))


def _section(bundle: Bundle) -> Section:
    model, validation = Surrogate(bundle), Validation.stored_in(bundle)
    settings = model.settings
    scores: dict[str, Any] = bundle.manifest.scores
    if validation is None:
        return Section(settings.target, ["This bundle holds no left-out rows to show."])
    blocks: list[str | Grid | Plot] = [
        *_result_lines(settings, scores),
        _errors_plot(settings, validation),
        "Each method was scored on groups that it was not fitted on. The lowest loss wins, and each group "
        "weighs the same in it. A method that fell far behind was dropped early.",
        _methods_grid(settings, scores),
        "A row beyond the domain of an input is flagged as outside. An input's effect is the RMS change in "
        f"the predicted {settings.target} when that input is taken from another row.",
        _inputs_grid(model, validation),
        Grid(("How the table was used",), [(note,) for note in scores["notes"]]),
    ]
    return Section(settings.target, blocks, failed=scores["r2"] < _WEAK_R2)


def write_surrogate_report(path: Path, bundle: Bundle) -> None:
    """Write a page with a section for each target."""
    targets = split_targets(bundle)
    write_report(path, f"Surrogate of {', '.join(targets)}", [_section(own) for own in targets.values()])
