"""A request's branches as a tree, in which a start that labels share is fed once."""

from functools import lru_cache
from typing import NamedTuple

import torch

from .tokens import Tokens, shared_start


class Tree(NamedTuple):
    """Nodes in depth-first order, so that a node's descendants come straight after it."""

    tokens: list[int]
    depths: list[int]  # From 0
    ends: list[int]  # One past each node's last descendant
    paths: list[list[int]]  # Each branch's nodes


@lru_cache(maxsize=16)  # Classes give every request the same branches.
def tree_of(branches: tuple[Tokens, ...]) -> Tree:
    """Merge sorted branches."""
    tree = Tree([], [], [], [])
    previous: Tokens = ()
    path: list[int] = []
    for branch in branches:
        shared, first = len(shared_start([previous, branch])), len(tree.tokens)
        tree.tokens.extend(branch[shared:])
        tree.depths.extend(range(shared, len(branch)))
        tree.ends.extend([0] * (len(branch) - shared))
        previous, path = branch, [*path[:shared], *range(first, len(tree.tokens))]
        tree.paths.append(path)
        for node in path:
            tree.ends[node] = len(tree.tokens)
    return tree


def ancestry(nodes: torch.Tensor, ends: torch.Tensor) -> torch.Tensor:
    """Tell, for each of (batch, q) nodes, which of (batch, k) are itself or its ancestors."""
    every = torch.arange(ends.shape[1], device=ends.device)
    return (every <= nodes[:, :, None]) & (nodes[:, :, None] < ends[:, None])
