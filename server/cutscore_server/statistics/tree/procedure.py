"""How a tree is grown, pruned and chosen."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

# A node's number then has 13 digits, which every client and spreadsheet holds exactly.
MAX_DEPTH = 40

Enumeration: TypeAlias = Literal["none", "root", "full"]


@dataclass(frozen=True)
class Procedure:
    """Most fields are the options of the same name, which tree.proto describes.

    `most_iterations` holds where `iterations` is not given. `per_case` is the objective of return.
    `forced` gives a node's attribute, by its place.
    """

    alpha: float = 0.05
    max_depth: int = MAX_DEPTH
    stable: bool = True
    loo_alpha: float | None = None
    prune: bool = True
    prune_alpha: float | None = None
    prune_priors: bool = True
    enumerate: Enumeration = "root"
    min_classified: int = 0
    skip_node: tuple[int, ...] = ()
    fisher: bool = False
    iterations: int | None = None
    seed: int = 1
    most_iterations: int = 10_000
    per_case: bool = False
    forced: Mapping[int, int] = field(default_factory=dict)

    @property
    def prune_level(self) -> float:
        return self.prune_alpha or self.alpha

    @property
    def draws(self) -> int:
        """Those of a test by permutation, unless it is a long one."""
        return self.iterations or self.most_iterations
