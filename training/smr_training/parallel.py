"""The one parallel map: on the local cores, or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import track

from smr_edge.core.errors import InputError, OperationError

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONNECT_S = 10
_cluster: ContextVar[Any] = ContextVar("cluster", default=None)


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Within this block `parallel_map` runs on that scheduler's workers. None changes nothing."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise InputError("--scheduler needs the cluster extra: pip install '.[lab,cluster]'") from None
    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OperationError(f"{address}: no Dask scheduler answers: {error}") from None
    token = _cluster.set(client)
    try:
        yield
    finally:
        _cluster.reset(token)
        client.close()


def _on_workers(client: Any, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    # Items travel inside their tasks, so the scheduler can repeat whatever a dead worker held.
    ahead = 4 * max(sum(client.nthreads().values()), 1)
    futures: deque[Any] = deque()
    for item in items:
        futures.append(client.submit(function, item, pure=False))
        if len(futures) > ahead:
            yield futures.popleft().result()
    while futures:
        yield futures.popleft().result()


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], description: str, jobs: int | None = None
) -> Iterator[Result]:
    """Yield results in the order of `items`, with a progress bar. All cores work unless `jobs` is given."""
    if client := _cluster.get():
        results = _on_workers(client, function, items)
    else:
        workers = 1 if len(items) < 2 else jobs or -1
        results = Parallel(workers, return_as="generator")(delayed(function)(item) for item in items)
    console = Console(stderr=True)
    yield from track(results, description, total=len(items), console=console, disable=not console.is_terminal)
