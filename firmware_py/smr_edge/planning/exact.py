"""Q-value iteration in whole numbers, and the certificate that its answer is optimal."""

from collections.abc import Iterable

from smr_edge.planning.lattice import Path

Arc = tuple[str, str, str, float]  # source, target, edge id, weight


class CertificateError(Exception):
    """A solution failed its own check, which is a fault in the solver."""


class QSolver:
    """Finds cheapest paths for one set of weights.

    Each solve starts from nothing, because old values mislead after a cost has risen.
    """

    def __init__(self, arcs: Iterable[Arc]) -> None:
        ratios = [(source, target, edge, weight.as_integer_ratio()) for source, target, edge, weight in arcs]
        # Floats would round a small weight away beside a large one, and a sub-path of the answer could
        # then be suboptimal. Denominators are powers of two, so this scale makes all weights whole.
        largest_denominator = max((denominator for *_, (_, denominator) in ratios), default=1)
        scale = largest_denominator * (len(ratios) + 1)  # leaves room for the tie-break below
        self._arcs: dict[str, tuple[str, str, int]] = {}
        self._into: dict[str, list[tuple[str, str, int]]] = {}
        for source, target, edge, (numerator, denominator) in ratios:
            cost = numerator * (scale // denominator) + 1  # the 1 gives a tie to the fewest transitions
            self._arcs[edge] = (source, target, cost)
            self._into.setdefault(target, []).append((source, edge, cost))

    def solve(self, start: str, target: str) -> Path | None:
        """The cheapest path, checked by `certify`, or None if there is none."""
        values, policy = self.iterate(target)
        return self.certify(start, target, values, policy)

    def iterate(self, target: str) -> tuple[dict[str, int], dict[str, str]]:
        """Repeat Q(s, e) = cost(e) + min Q(s', .) until nothing changes.

        Returns each node's least Q, and the edge that gives it. A node that is left out cannot reach the
        target. A sweep visits only the edges whose Q can have changed.
        """
        values, policy = {target: 0}, {}
        moved = {target: None}  # an ordered set, so that ties always fall the same way
        while moved:
            sweep, moved = moved, {}
            for node in sweep:
                value = values[node]
                for source, edge, cost in self._into.get(node, ()):
                    q = cost + value
                    if source not in values or q < values[source]:
                        values[source] = q
                        policy[source] = edge
                        moved[source] = None
        return values, policy

    def certify(self, start: str, target: str, values: dict[str, int], policy: dict[str, str]) -> Path | None:
        """Check the result of `iterate`, and return its path from `start`, or None if there is none.

        The Bellman condition shows that no path is cheaper. Walking the path shows that it is this cheap.
        """
        if values.get(target) != 0:
            raise CertificateError(f"the value of the target {target} is not zero")
        for edge, (source, node, cost) in self._arcs.items():
            if node in values and (source not in values or values[source] > cost + values[node]):
                raise CertificateError(f"the Bellman condition fails on {edge}")
        if start not in values:
            return None
        node, total = start, 0
        nodes = {start: None}  # an ordered set
        edges = []
        while node != target:
            if policy.get(node) not in self._arcs or self._arcs[policy[node]][0] != node:
                raise CertificateError(f"the path breaks off at {node}")
            edges.append(policy[node])
            _, node, cost = self._arcs[policy[node]]
            if node in nodes:
                raise CertificateError(f"the path loops at {node}")
            nodes[node] = None
            total += cost
        if total != values[start]:
            raise CertificateError(f"the weights from {start} do not sum to its value")
        return Path(tuple(nodes), tuple(edges))
