"""Training, testing and saving in one go."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from smr_edge.bundles.bundle import Bundle, save_bundle
from smr_edge.diagnosis.recognition_model import Model
from smr_training.classifier.evaluation import Evaluation, evaluate
from smr_training.classifier.paper import train_paper
from smr_training.classifier.recipe import Recipe
from smr_training.classifier.report import REPORT, write_classifier_report
from smr_training.classifier.runs import LabelledRuns, Split, split_runs
from smr_training.classifier.training import train, with_scores


class Study(NamedTuple):
    data: LabelledRuns
    split: Split
    bundles: dict[str, Bundle]
    evaluations: dict[str, Evaluation]

    def cautions(self) -> list[str]:
        """Reasons not to trust the saved model."""
        saved, *others = (evaluation.clean for evaluation in self.evaluations.values())
        other = list(self.evaluations)[-1]
        cautions = {
            f"only {saved.scored.sum()} rows were tested; record more runs.": saved.scored.sum() < 200,
            "it calls healthy test rows a fault, on which a controller would act.": saved.false_fault_share
            > 0.005,
            f"--recipe {other} named more of the test rows as recorded.": any(
                trial.accuracy > saved.accuracy + 0.02 for trial in others
            ),
        }
        return [text for text, holds in cautions.items() if holds]

    def save(self, folder: Path) -> None:
        """Save the first method's model, with a report on all."""
        save_bundle(next(iter(self.bundles.values())), folder)
        write_classifier_report(folder / REPORT, *self, self.cautions())


def run_study(data: LabelledRuns, recipe: Recipe, methods: Sequence[str] = ("default", "paper")) -> Study:
    study = Study(data, split_runs(data, recipe.seed), {}, {})
    for method in methods:
        if method == "paper":
            bundle = train_paper(data, study.split.training | study.split.validation, recipe)
        else:
            bundle = train(data, study.split, recipe)
        study.evaluations[method] = evaluate(Model.of(bundle), data.only(study.split.test))
        study.bundles[method] = with_scores(
            bundle, bundle.manifest.scores | study.evaluations[method].scores()
        )
    return study
