"""Applying a function to many items in parallel, on the local cores or on a Dask cluster."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.metadata import PackageNotFoundError, version
from typing import Any, TypeVar

from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import track

from smr_edge.core.errors import InputError, OperationError

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[int, int], None]  # hears how many items are done, and how many there are

_DISTRIBUTION = "smr-edge"
_CONNECT_S = 10
_AHEAD = 4  # tasks for each thread of the cluster
_cluster: ContextVar[Any] = ContextVar("cluster", default=None)


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Within this block `parallel_map` runs on that scheduler's workers. None changes nothing."""
    if address is None:
        yield
        return
    try:
        from distributed import Client, KilledWorker
        from distributed.comm.core import CommClosedError
    except ModuleNotFoundError:
        raise InputError("--scheduler needs the cluster extra: pip install '.[lab,cluster]'") from None
    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OperationError(f"{address}: no Dask scheduler answers: {error}") from None
    token = _cluster.set(client)
    try:
        _check_installs(client, address)
        yield
    except KilledWorker:
        raise OperationError(f"{address}: each worker that tried one task died; see their logs") from None
    except Exception as error:
        # Which error a lost scheduler raises depends on what the client was doing at that moment.
        if isinstance(error, CancelledError | CommClosedError) or client.status != "running":
            raise OperationError(f"{address}: lost the Dask scheduler") from None
        raise
    finally:
        _cluster.reset(token)
        client.close()


def _check_installs(client: Any, address: str) -> None:
    """Another release could give other results for a seed. The scheduler unpacks tasks, so it counts too."""
    ours = version(_DISTRIBUTION)
    try:
        found = {address: client.run_on_scheduler(version, _DISTRIBUTION)} | client.run(
            version, _DISTRIBUTION
        )
    except PackageNotFoundError:
        raise OperationError(
            f"{address}: install {_DISTRIBUTION} on the scheduler and every worker"
        ) from None
    for member, theirs in found.items():
        if theirs != ours:
            raise OperationError(f"{member}: has {_DISTRIBUTION} {theirs}, but this is {ours}")
    if len(found) == 1:
        print(f"{address}: has no worker yet; waiting for one", file=sys.stderr)


def _on_workers(client: Any, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    # Items travel inside their tasks, so the scheduler can repeat whatever a dead worker held.
    futures: deque[Any] = deque()
    ahead = _AHEAD
    for item in items:
        futures.append(client.submit(function, item, pure=False))
        if len(futures) > ahead:  # workers may have joined since the last look
            ahead = _AHEAD * max(sum(client.nthreads().values()), 1)
        if len(futures) > ahead:
            yield futures.popleft().result()
    while futures:
        yield futures.popleft().result()


def parallel_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    description: str,
    jobs: int | None = None,
    *,
    ordered: bool = True,
    progress: Progress | None = None,
) -> Iterator[Result]:
    """Yield `function` of each item, with a progress bar. All cores work unless `jobs` is given.

    Results come in the order of `items`. If not `ordered`, local workers give each as soon as it is ready.
    A `progress` callback takes the bar's place.
    """
    if client := _cluster.get():
        results = _on_workers(client, function, items)
    else:
        workers = 1 if len(items) < 2 else jobs or -1
        pool = Parallel(workers, return_as="generator" if ordered else "generator_unordered")
        results = pool(delayed(function)(item) for item in items)
    if progress:
        for done, result in enumerate(results, 1):
            progress(done, len(items))
            yield result
        return
    console = Console(stderr=True)
    yield from track(results, description, total=len(items), console=console, disable=not console.is_terminal)
