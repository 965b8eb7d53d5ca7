from .filters.bounds import DropExtremes, DropInvalid
from .filters.conflicts import DropConflicts
from .filters.isolated import DropIsolated
from .filters.unlikely import DropUnlikely
from .scaling.normalization import Center, Normalize, Scale
from .scaling.weighting import BM25, SupervisedWeight, TfIdf
from .selection.l1 import L1Select
from .selection.prune import PruneLowVariance, PruneRare
from .selection.search import Ablation, BackwardSearch, ForwardSearch
from .selection.select import Select

__all__ = [
    "BM25",
    "Ablation",
    "BackwardSearch",
    "Center",
    "DropConflicts",
    "DropExtremes",
    "DropInvalid",
    "DropIsolated",
    "DropUnlikely",
    "ForwardSearch",
    "L1Select",
    "Normalize",
    "PruneLowVariance",
    "PruneRare",
    "Scale",
    "Select",
    "SupervisedWeight",
    "TfIdf",
]
