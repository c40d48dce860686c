"""`python -m benchmarks surrogates`."""


def command() -> None:
    """The default surrogate on tiny, huge, wide-ranging and grouped tables."""
    from benchmarks.surrogates import CASES, measure
    from smr_edge.core.text import aligned
    from smr_training.parallel import parallel_map

    rows = [
        (case.name, f"{r2:.3f}", f"{error:.1%}", f"{covered:.1%}", f"{cost_s:.1f}")
        for case, (r2, error, covered, cost_s) in zip(
            CASES, parallel_map(measure, CASES, "Tables", 1), strict=True
        )
    ]
    print(aligned([("table", "R²", "median error", "95 % covers", "CPU s"), *rows]))
