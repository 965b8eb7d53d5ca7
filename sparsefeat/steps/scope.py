"""Resolving a step's `on` argument to the columns that it acts on.

A scope is an increasing array of range boundaries: start, stop, start, stop, and so on.
"""

from numbers import Integral
from typing import get_args

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.layout import Kind, Layout
from sparsefeat.errors import SpecError, suggest_name
from sparsefeat.templates.base import Template

_KINDS = tuple(kind for kind in get_args(Kind.__value__) if kind != "bias")


def get_block_mask(on: object, layout: Layout, default: Kind | None = None) -> Array:
    """Return a mask of the blocks that `on` names. Biases are never among them.

    With a `default` kind, `on=None` means the blocks of that kind in a mixed template, and a
    number's `missing` indicator is excluded unless `on` asks for indicators or for all.
    """
    kinds = np.array([block.kind for block in layout.blocks], str)
    names = np.array([block.name for block in layout.blocks], str)
    is_input = kinds != "bias"
    is_primary = is_input
    if default:
        is_missing_flag = (kinds == "indicator") & np.isin(names, names[kinds == "numeric"])
        is_primary = is_input & ~is_missing_flag
    if on is None:
        is_mixed = len(set(kinds[is_primary])) > 1
        return np.asarray(kinds == default if default and is_mixed else is_primary)
    block_mask = np.zeros(kinds.size, bool)
    for name in _get_block_names(on):
        if name == "all":
            block_mask |= is_input
        elif name in _KINDS:
            block_mask |= kinds == name
        elif name in names:
            block_mask |= is_primary & (names == name)
        else:
            hint = suggest_name(name, ["all", *_KINDS, *names[is_input].tolist()])
            raise SpecError(f"on={name!r} is not a kind or a block name. {hint}")
    return block_mask


def resolve_scope(
    on: object, layout: Layout | None, n_columns: int, default: Kind | None = None
) -> Array:
    """Return the scope that `on` names: blocks or, without a layout, column indices."""
    if layout is not None:
        return _get_block_scope(layout, get_block_mask(on, layout, default))
    if on is None or (isinstance(on, str) and on == "all"):
        return np.array([0, n_columns], np.int64)
    items = _as_list(on)
    if not all(_is_column_index(item, n_columns) for item in items):
        raise SpecError(
            f"on={on!r} is invalid for a plain matrix, which has no blocks. Pass column indices "
            f"from 0 to {n_columns - 1}, or put the step in an sf.Pipeline after sf.Featurizer."
        )
    columns = np.unique(np.array(items, np.int64))
    return _merge_ranges(columns, columns + 1)


def resolve_count_scope(on: object, layout: Layout | None, n_columns: int) -> Array:
    """Return the part of the scope `on` that is outside the numeric blocks."""
    if layout is None:
        return resolve_scope(on, None, n_columns)
    is_count = np.array([block.kind != "numeric" for block in layout.blocks], bool)
    return _get_block_scope(layout, get_block_mask(on, layout) & is_count)


def _get_block_scope(layout: Layout, block_mask: Array) -> Array:
    bounds = np.array(layout.bounds, np.int64)
    return _merge_ranges(bounds[:-1][block_mask], bounds[1:][block_mask])


def get_scope_mask(scope: Array, columns: Array) -> Array:
    """Return a mask of the increasing `columns` that lie in `scope`."""
    positions = np.searchsorted(columns, scope.astype(columns.dtype))
    lengths = np.diff(positions, prepend=0, append=columns.size)
    return np.repeat(np.arange(lengths.size) % 2 == 1, lengths)


def get_entry_mask(scope: Array, indices: Array) -> Array:
    """Return a mask of the column `indices`, in any order, that lie in `scope`."""
    return np.asarray(np.searchsorted(scope, indices, "right") % 2 == 1)


def invert_scope(scope: Array, n_columns: int) -> Array:
    """Return the columns outside `scope`."""
    ranges = np.concatenate([[0], scope, [n_columns]]).reshape(-1, 2)
    return np.concatenate([np.arange(start, stop) for start, stop in ranges])


def _merge_ranges(starts: Array, stops: Array) -> Array:
    # A boundary that occurs twice joins two adjacent ranges.
    boundaries, counts = np.unique(np.concatenate([starts, stops]), return_counts=True)
    return np.asarray(boundaries[counts % 2 == 1])


def _as_list(on: object) -> list[object]:
    return list(on) if isinstance(on, list | tuple | set | range | np.ndarray) else [on]


def _is_column_index(item: object, n_columns: int) -> bool:
    return isinstance(item, Integral) and not isinstance(item, bool) and 0 <= int(item) < n_columns


def _get_block_names(on: object) -> list[str]:
    names = []
    for item in _as_list(on):
        if isinstance(item, Template):
            names += [block.build_info().name for block in item.blocks()]
        elif isinstance(item, str):
            names.append(item)
        else:
            raise SpecError(
                f"After a featurizer, on= takes templates or kinds {_KINDS}, got {item!r}."
            )
    return names
