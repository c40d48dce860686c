"""The cache of solved paths, which also serves their sub-paths. Dong et al. call it a lattice cache."""

from collections.abc import Iterator
from typing import NamedTuple

Names = tuple[str, ...]


class Path(NamedTuple):
    """The nodes of a route in order, and the ids of the edges between them."""

    nodes: Names
    edges: Names


class LatticeCache:
    """Keeps each path once, with each node's place on it, so memory is linear in a path's length."""

    def __init__(self) -> None:
        self.size = 0  # nodes on all the stored paths
        self._paths: list[Path] = []
        self._places: dict[str, dict[int, int]] = {}  # node -> number of a path -> position on it

    def add(self, path: Path) -> None:
        """Store a path, and with it all its sub-paths."""
        for position, node in enumerate(path.nodes):
            self._places.setdefault(node, {})[len(self._paths)] = position
        self._paths.append(path)
        self.size += len(path.nodes)

    def between(self, start: str, target: str) -> Iterator[tuple[Names, Names]]:
        """The nodes and edges of each stored sub-path from `start` to `target`, oldest first."""
        starts, targets = self._places.get(start), self._places.get(target)
        if not starts or not targets:
            return
        for number in starts if len(starts) < len(targets) else targets:
            if number in starts and number in targets:
                first, last = starts[number], targets[number]
                if first < last:
                    nodes, edges = self._paths[number]
                    yield nodes[first : last + 1], edges[first:last]
