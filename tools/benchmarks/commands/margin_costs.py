"""`python -m benchmarks margin-costs`."""


def command() -> None:
    """The CPU time that one evaluation of each kind of margin takes."""
    from benchmarks.margin_costs import costs_ms
    from smr_edge.core.text import aligned

    print(aligned([("margin", "ms"), *((kind, f"{cost_ms:.2f}") for kind, cost_ms in costs_ms())]))
