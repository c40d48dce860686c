"""The paper's method-selection questions as a flow. Its figure is not public, so this is a reconstruction."""

from collections.abc import Callable
from typing import NamedTuple


class Question(NamedTuple):
    """A yes-or-no question. `yes` and `no` name the question or method that follows each answer."""

    text: str
    yes: str
    no: str


class Method(NamedTuple):
    """A method of detection, how to use it with smr-edge, and the name of the step that follows it."""

    title: str
    section: str  # of the paper
    how: str
    next: str


class AdviceStep(NamedTuple):
    """A question that was answered, or a method that was reached."""

    name: str
    answer: bool | None  # None for a method


START, END = "direct_sensors", "end"
_GOOD_ENOUGH = "accurate, robust and early enough?"

QUESTIONS = {
    "direct_sensors": Question(
        "Does a sensor measure the event itself?", "small_dataset", "inference_possible"
    ),
    "inference_possible": Question(
        "Would the event show, above the noise, in the sensors that exist?",
        "small_dataset",
        "augmenting_pays",
    ),
    "augmenting_pays": Question(
        "Is a physics model that supplies the missing data worth its cost?", "augment", "install_sensors"
    ),
    "small_dataset": Question(
        "Are there at most five sensors, all of one kind?", "statistical", "many_points"
    ),
    "statistics_suffice": Question(f"Are the statistical limits {_GOOD_ENOUGH}", END, "many_points"),
    "many_points": Question(
        "Are there more signals than can be analysed in time?", "knows_sensors", "explainable"
    ),
    "knows_sensors": Question("Does physics tell which sensors matter?", "shortlist", "explainable"),
    "explainable": Question(
        "Must the method be explainable, as to a regulator?", "knows_rules", "training_data"
    ),
    "knows_rules": Question(
        "Can what is known of the physics be written as rules?", "rules", "training_data"
    ),
    "rules_suffice": Question(f"Are the rules {_GOOD_ENOUGH}", END, "training_data"),
    "training_data": Question(
        "Is there enough data from the conditions of interest to train and test?",
        "pattern",
        "simulating_pays",
    ),
    "simulating_pays": Question(
        "Is a physics model to train and test with worth its cost?", "simulate", "install_sensors"
    ),
    "tunable": Question("Has the physics model unknown or changing parameters?", "tune", "pattern"),
    "cause_needed": Question(
        "Is the cause needed, besides the detection?", "knows_cause", "pattern_suffices"
    ),
    "knows_cause": Question("Does physics already tell the cause?", "pattern_suffices", "noise_correlates"),
    "noise_correlates": Question(
        "Is there enough noise to follow its distribution from sensor to sensor?", "causal", "install_sensors"
    ),
    "pattern_suffices": Question(f"Is the pattern model {_GOOD_ENOUGH}", END, "refining_pays"),
    "refining_pays": Question(
        "Is a physics model that narrows the uncertainty worth its cost?", "refine", "install_sensors"
    ),
    "hybrid_suffices": Question(f"Is the hybrid model {_GOOD_ENOUGH}", END, "install_sensors"),
}
METHODS = {
    "pattern": Method("Pattern inference", "3.1.1", "smr train anomaly", "cause_needed"),
    "statistical": Method(
        "Statistical inference", "3.1.2", "limits on a balance of one channel", "statistics_suffice"
    ),
    "causal": Method("Causal inference", "3.1.3", "the transfer entropy of smr review", "pattern_suffices"),
    "simulate": Method("A physics model to train and test", "3.2.1", "a balance, or smr dataset", "tunable"),
    "shortlist": Method("Physics knowledge to shortlist the data", "3.2.2", "--inputs", "explainable"),
    "rules": Method(
        "Rules from physics knowledge", "3.2.3", "balances with `when` conditions", "rules_suffice"
    ),
    "augment": Method(
        "A physics model to augment the data", "3.2.4", "`terms` and `estimates`", "small_dataset"
    ),
    "refine": Method(
        "A physics model to reduce uncertainty", "3.2.5", "a balance beside the model", "hybrid_suffices"
    ),
    "tune": Method("Data to tune the physics model", "3.2.6", "smr train balances", "pattern"),
    "install_sensors": Method("Install sensors", "4", "no method can work with the present ones", END),
}
_PHYSICS_MODELS = {"simulate", "augment", "refine", "rules"}

# The two routes that section 5 takes for its pump room.
_ROOM = dict.fromkeys(("inference_possible", "many_points", "knows_sensors", "cause_needed"), True)
_ROOM |= {"knows_cause": True, "pattern_suffices": True}
_ROOM |= {"direct_sensors": False, "small_dataset": False, "explainable": False}
EXAMPLES = {
    "empirical": _ROOM | {"training_data": True},
    "hybrid": _ROOM | {"training_data": False, "simulating_pays": True, "tunable": True},
}


def walk(answer: Callable[[str], bool]) -> list[AdviceStep]:
    """The questions asked and the methods passed, in order. `answer` is given a question's name."""
    steps, name = [], START
    while name != END:
        if name in METHODS:
            steps.append(AdviceStep(name, None))
            name = METHODS[name].next
        else:
            steps.append(AdviceStep(name, answer(name)))
            name = QUESTIONS[name].yes if steps[-1].answer else QUESTIONS[name].no
    return steps


def recommendation(steps: list[AdviceStep]) -> tuple[str, list[str]]:
    """The kind of approach, and the methods that it is made of."""
    methods = [step.name for step in steps if step.answer is None]
    if methods[-1] == "install_sensors":
        return "more sensors", methods[-1:]
    for method, verdict in (("statistical", "statistics_suffice"), ("rules", "rules_suffice")):
        if AdviceStep(verdict, False) in steps:
            methods.remove(method)
    return "hybrid" if _PHYSICS_MODELS.intersection(methods) else "empirical", methods
