"""Training a classifier by one or both recipes, and testing each on the same held-out runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from smr_edge.bundles.bundle import Bundle
from smr_edge.diagnosis.recognition.classifier import ConditionClassifier
from smr_training.classifier.evaluation import Evaluation, evaluate
from smr_training.classifier.paper import train_paper
from smr_training.classifier.recipe import Recipe
from smr_training.classifier.report import comparison, split_note, write_classifier_report
from smr_training.classifier.runs import LabelledRuns, Split, split_runs
from smr_training.classifier.training import train, with_scores

METHODS = ("default", "paper")

# Beyond these, the user is cautioned.
_LEAST_TEST_ROWS = 200
_MOST_FALSE_FAULT_SHARE = 0.005
_MOST_ACCURACY_BEHIND = 0.02


class ClassifierStudy(NamedTuple):
    """The models and their test results, by method. The first method is the one that the user asked for."""

    data: LabelledRuns
    split: Split
    bundles: dict[str, Bundle]
    evaluations: dict[str, Evaluation]

    @property
    def bundle(self) -> Bundle:
        return next(iter(self.bundles.values()))

    def cautions(self) -> list[str]:
        """Reasons not to trust the first method's model."""
        chosen = next(iter(self.evaluations.values())).clean
        cautions = []
        if chosen.scored.sum() < _LEAST_TEST_ROWS:
            cautions.append(f"only {chosen.scored.sum()} rows were tested; record more runs.")
        if chosen.false_fault_share > _MOST_FALSE_FAULT_SHARE:
            cautions.append("it calls healthy test rows a fault, on which a controller would act.")
        for method, evaluation in self.evaluations.items():
            if evaluation.clean.accuracy > chosen.accuracy + _MOST_ACCURACY_BEHIND:
                cautions.append(f"--recipe {method} named more of the test rows as recorded.")
        return cautions

    def summary_lines(self) -> list[str]:
        """What `smr train classifier` prints about the scores."""
        lines = [split_note(self.split), "", comparison(self.evaluations).as_text(), ""]
        return lines + [f"Caution: {caution}" for caution in self.cautions()]

    def write_report(self, path: Path, notes: Sequence[str] = ()) -> None:
        """Write the HTML report on all methods. `notes` say how the table was read."""
        write_classifier_report(
            path, self.data, self.split, self.bundles, self.evaluations, self.cautions(), notes
        )


def run_study(data: LabelledRuns, recipe: Recipe, methods: Sequence[str] = METHODS) -> ClassifierStudy:
    """Split the runs, then train and test by each method."""
    study = ClassifierStudy(data, split_runs(data, recipe.seed), {}, {})
    for method in methods:
        if method == "paper":
            bundle = train_paper(data, study.split.training | study.split.validation, recipe)
        else:
            bundle = train(data, study.split, recipe)
        evaluation = evaluate(ConditionClassifier.of(bundle), data.only(study.split.test))
        study.evaluations[method] = evaluation
        study.bundles[method] = with_scores(bundle, bundle.manifest.scores | evaluation.scores())
    return study


def data_lines(data: LabelledRuns, healthy_was_given: bool) -> list[str]:
    """What `smr train classifier` prints before it trains."""
    lines = [
        f"Rows: {len(data.labels):,}, every {data.period_s:g} s. Runs: {len(data.runs):,}",
        f"Inputs: {', '.join(item.name for item in data.inputs)}",
        f"Classes: {', '.join(data.classes)}; taken as healthy: {', '.join(data.healthy)}",
    ]
    if not healthy_was_given:
        faults = ", ".join(name for name in data.classes if name not in data.healthy)
        lines.append(f"Taken as faults: {faults or 'none'}. If that is wrong, give --healthy.")
    return lines
