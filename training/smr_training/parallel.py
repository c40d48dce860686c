"""The one parallel map."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], description: str, jobs: int | None = None
) -> Iterator[Result]:
    """Yield results in the order of `items`, with a progress bar. All cores work unless `jobs` is given."""
    workers = 1 if len(items) < 2 else jobs or -1
    results = Parallel(workers, return_as="generator")(delayed(function)(item) for item in items)
    console = Console(stderr=True)
    yield from track(results, description, total=len(items), console=console, disable=not console.is_terminal)
