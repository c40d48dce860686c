def command() -> None:
    """The default surrogate on tiny, huge, wide-ranging and grouped tables."""
    from smr_tools.benchmarks.surrogates import CASES, measure

    print(f"{'table':<24}{'R²':>7}{'median error':>14}{'95 % covers':>13}{'CPU s':>7}")
    for case in CASES:
        r2, error, covered, cost_s = measure(case)
        print(f"{case.name:<24}{r2:>7.3f}{error:>14.1%}{covered:>13.1%}{cost_s:>7.1f}", flush=True)
