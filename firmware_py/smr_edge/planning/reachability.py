"""Which operating points of a graph cannot be reached, or cannot be left."""

import networkx as nx

from smr_edge.config.graph import GraphConfig


def reachability_notes(graph: GraphConfig) -> list[str]:
    """One sentence for each point, or group of points, that no edge leads into or out of.

    There are none if every point can be reached from every other.
    """
    network: nx.DiGraph[str] = nx.DiGraph()
    network.add_nodes_from(graph.nodes)
    network.add_edges_from((edge.source, edge.target) for edge in graph.edges)
    # Within a group, every point can be reached from every other.
    groups = nx.condensation(network)
    position = {name: index for index, name in enumerate(graph.nodes)}
    members = {group: sorted(groups.nodes[group]["members"], key=position.__getitem__) for group in groups}
    if len(members) == 1:
        return []

    # The largest group gets no note: the notes on the points outside it describe the same gaps.
    main_group = max(members, key=lambda group: len(members[group]))
    notes = []
    for group, names in sorted(members.items(), key=lambda item: position[item[1][0]]):
        if group == main_group and len(names) > 1:
            continue
        subject = f"the point {names[0]}" if len(names) == 1 else f"the group of points {', '.join(names)}"
        if groups.in_degree(group) == 0:
            notes.append(f"{subject} cannot be reached from any other point")
        if groups.out_degree(group) == 0:
            notes.append(f"{subject} cannot be left")
    return notes
