from typing import Annotated

import typer


def command(
    nodes: Annotated[
        list[int] | None, typer.Option(min=5, max=200_000, help="A graph size; 5, 300 and 10,000 if none.")
    ] = None,
    paper_requests: Annotated[int, typer.Option(min=0, help="Requests put to the paper's algorithm.")] = 5,
) -> None:
    """Time the planner beside Dijkstra and the paper's Q-learning, and run the paper's three tasks."""
    from benchmarks import planner

    for size in nodes or (5, 300, 10_000):
        for line in planner.measure(size, paper_requests):
            print(line, flush=True)
    print("The paper's tasks:", ", ".join(f"{a}>{b} {mode}" for a, b, mode in planner.PAPER_TASKS))
    for name, graph in (("ring", planner.ring_graph()), ("complete", planner.random_graph(5))):
        print(f"  {name} graph: {', '.join(planner.task_outcomes(graph))}")
