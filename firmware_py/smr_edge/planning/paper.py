"""The baseline: epsilon-greedy Q-learning with the settings of Dong et al. (2025). It is not exact."""

import random
from collections.abc import Iterable

from smr_edge.planning.exact import Arc
from smr_edge.planning.lattice import Path

EXPLORATION = 0.2
DISCOUNT = 0.98
LEARNING_RATE = 0.001
EPISODES = 10_000
# The paper gives no episode length. One step a node is the least that lets every loop-free route be found.
MIN_STEPS = 50

_Moves = dict[str, list[tuple[str, str, float]]]


def explore(arcs: Iterable[Arc], start: str, target: str, episodes: int = EPISODES) -> list[Path]:
    """Every distinct route on which an episode reached the target, with its loops cut out."""
    moves: _Moves = {}
    for source, node, edge, weight in arcs:
        moves.setdefault(source, []).append((node, edge, weight))
    q = {node: [0.0] * len(options) for node, options in moves.items()}
    generator = random.Random(f"{start}>{target}")
    walks = (_episode(moves, q, start, target, generator) for _ in range(episodes))
    return list(dict.fromkeys(_without_loops(start, walk) for walk in walks if walk))


def _episode(
    moves: _Moves, q: dict[str, list[float]], node: str, target: str, generator: random.Random
) -> list[tuple[str, str]] | None:
    """Walk from `node` and update `q`. Returns each step's node and edge if the walk reached the target."""
    walk = []
    for _ in range(max(len(moves), MIN_STEPS)):
        if node not in q:
            return None
        row = q[node]
        choice = generator.randrange(len(row)) if generator.random() < EXPLORATION else row.index(max(row))
        node, edge, weight = moves[node][choice]
        ahead = max(q[node]) if node != target and node in q else 0.0
        row[choice] += LEARNING_RATE * (DISCOUNT * ahead - weight - row[choice])
        walk.append((node, edge))
        if node == target:
            return walk
    return None


def _without_loops(start: str, walk: list[tuple[str, str]]) -> Path:
    """The path that is left when each loop is cut out of a walk."""
    reached_by = {start: ""}
    for node, edge in walk:
        if node in reached_by:
            while next(reversed(reached_by)) != node:
                reached_by.popitem()
        else:
            reached_by[node] = edge
    return Path(tuple(reached_by), tuple(reached_by.values())[1:])
