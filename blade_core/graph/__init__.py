"""A directed graph as arrays, and sums over its neighbourhoods."""

from blade_core.graph.arrays import Adjacency, Edges, Graph

__all__ = ["Adjacency", "Edges", "Graph"]
