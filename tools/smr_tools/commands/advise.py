from typing import Annotated, Literal

import typer

_WORDS = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}


def command(
    answers: Annotated[
        list[str] | None, typer.Argument(help="As NAME=yes or NAME=no. The other questions are asked.")
    ] = None,
    example: Annotated[
        Literal["empirical", "hybrid"] | None,
        typer.Option(help="Start from the answers for the paper's room."),
    ] = None,
    questions: Annotated[bool, typer.Option("--questions", help="List every question, and stop.")] = False,
) -> None:
    """Recommend a method of anomaly detection from yes-or-no questions, and show the reasons."""
    from smr_edge.core.errors import InputError
    from smr_training.anomaly.advice import EXAMPLES, METHODS, QUESTIONS, recommendation, walk

    if questions:
        for name, question in QUESTIONS.items():
            print(f"{name}: {question.text} (yes: {question.yes}; no: {question.no})")
        return
    given = dict(EXAMPLES[example]) if example else {}
    for item in answers or ():
        name, _, word = item.partition("=")
        if name not in QUESTIONS or word.lower() not in _WORDS:
            raise InputError(
                f"{item}: expected NAME=yes or NAME=no, with a name from `smr advise --questions`"
            )
        given[name] = _WORDS[word.lower()]

    def answer(name: str) -> bool:
        try:
            return given[name] if name in given else typer.confirm(QUESTIONS[name].text, default=None)
        except typer.Abort:
            raise InputError(f"no answer to {name}; add {name}=yes or {name}=no") from None

    steps = walk(answer)
    print("Reasons:")
    for name, said in steps:
        if said is None:
            print(f"       -> {METHODS[name].title}")
        else:
            print(f"  {'yes' if said else 'no ':3}  {QUESTIONS[name].text} [{name}]")
    kind, methods = recommendation(steps)
    print(f"Recommended: {kind}")
    for method in map(METHODS.__getitem__, methods):
        print(f"  {method.title} (section {method.section} of the paper): {method.how}")
