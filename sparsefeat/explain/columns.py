"""The columns that a model sees, traced back through its steps to the names in records."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.layout import Layout
from sparsefeat.data.strings import compute_offsets
from sparsefeat.errors import InputError, SpecError
from sparsefeat.features.feature_indexer import HashFilter
from sparsefeat.features.featurizer import Featurizer
from sparsefeat.features.naming import FeatureNames, count_names, iter_entries
from sparsefeat.pipeline.estimator import Pipeline

_EMPTY = np.empty(0, np.int64)
_SENTINEL_KEY = 2**63 - 1


class FeatureValueFractions(NamedTuple):
    """One row's sorted names, with the index of each name's cell and its fraction of the value."""

    names: Array
    cells: Array
    fractions: Array
    signs: Array


class ModelColumns:
    """Columns are numbered as in `get_feature_names_out`.

    `featurizer` is None where the columns do not come from one, or a step has mixed them.
    """

    def __init__(self, model: Any) -> None:
        self._model, self.featurizer = model, model
        self._sources: Array | None = None
        if isinstance(model, Pipeline):
            if not model.is_fitted:
                raise SpecError("This pipeline is not fitted, so it has no columns. Fit it first.")
            self.size = model.summary()[-1].columns
            if model.stages.chain.get_source_columns() is not None:
                self._sources = model.source_columns_
            is_traceable = isinstance(model[0], Featurizer) and self._sources is not None
            self.featurizer = model[0] if is_traceable else None
        elif not isinstance(model, Featurizer):
            raise SpecError(
                f"model must be an sf.Pipeline or an sf.Featurizer, got {type(model).__name__}. "
                "Fit the featurizer and the model together, as sf.Pipeline(featurizer, model)."
            )
        if self.featurizer is None:
            return
        self._column_map = self.featurizer.output_columns
        if self._sources is None:
            self.size = self._column_map.n_columns
            if self._column_map.layout is None and model.plan.is_class_dependent:
                raise SpecError(
                    "This template's columns depend on the class. Explain the fitted pipeline, "
                    "or call featurizer.features(record, y)."
                )

    @cached_property
    def layout(self) -> Layout | None:
        if self.featurizer is None or self._sources is None:
            return None
        layout: Layout = self.featurizer.block_columns.layout.select(self._sources)
        return layout

    def validate_columns(self, columns: Any) -> Array:
        indices = np.ravel(columns)
        if indices.size and (
            indices.dtype.kind not in "iu" or not 0 <= indices.min() <= indices.max() < self.size
        ):
            raise InputError(
                f"This model's columns are numbered from 0 to {self.size - 1}, got {columns!r:.60}."
            )
        return indices.astype(np.int64)

    def count_names(self, records: Any, columns: Array | None) -> dict[int, dict[str, int]]:
        """Return column -> name -> rows, from the records and from the names kept at `fit`."""
        if self.featurizer is None:
            selected = np.arange(self.size) if columns is None else columns
            return {column: {self._output_names[column]: 0} for column in selected.tolist()}
        sources = self._sources if columns is None else self._to_source_columns(columns)
        table = self._column_map.group_names(self.featurizer.stored_names, sources)
        if records is not None:
            hash_filter = self._column_map.build_filter(sources)
            names = self._count_record_names(records, hash_filter)
            counted = self._column_map.group_names(names, sources)
            for source, name_counts in counted.items():
                # All counts then refer to `records`: a stored name that is absent from them has 0.
                table[source] = dict.fromkeys(table.get(source, ()), 0) | name_counts
            for source, name_counts in table.items():
                ranked = sorted(name_counts.items(), key=lambda pair: -pair[1])
                table[source] = dict(ranked) if source in counted else dict.fromkeys(name_counts, 0)
        named_sources = np.array(sorted(table), np.int64)
        model_columns = self._to_model_columns(named_sources).tolist()
        return dict(zip(model_columns, map(table.__getitem__, named_sources), strict=True))

    def compute_signs(self, records: Any) -> tuple[Array | None, list[tuple[int, str]]]:
        """Return each column's hash sign, and the (column, name) pairs of the opposite sign.

        The sign is that of the most frequent name, or 0 without a name. Unsigned hashing has None.
        """
        if self.featurizer is None or self.layout is None or not any(self._column_map.signed):
            return None, []
        names = self.featurizer.stored_names
        if records is not None:
            hash_filter = self._column_map.build_filter(self._sources)
            counted = self._count_record_names(records, hash_filter)
            name_tables = [counted] if names is None else [counted, names]
        elif names is None:
            raise SpecError(
                "With signed=True, the class that a column indicates depends on its name. Pass "
                "the training records, or fit the featurizer with keep_names=True."
            )
        else:
            name_tables = [names]
        is_signed = self.layout.repeat_per_column(self._column_map.signed)
        signs, opposite_names = np.where(is_signed, 0.0, 1.0), []
        for table in name_tables:
            for block in np.flatnonzero(self._column_map.signed).tolist():
                indices = np.flatnonzero(table.blocks == block)
                indices = indices[np.argsort(-table.counts[indices], kind="stable")]
                sources = self._column_map.find_columns(block, table.hashes[indices])
                is_kept = np.isin(sources, self._to_source_columns(np.arange(self.size)))
                indices, columns = indices[is_kept], self._to_model_columns(sources[is_kept])
                name_signs = np.where(table.hashes[indices] >= 2**31, -1.0, 1.0)
                named, first = np.unique(columns, return_index=True)
                signs[named] = np.where(signs[named] == 0, name_signs[first], signs[named])
                for index in np.flatnonzero(name_signs != signs[columns]).tolist():
                    opposite_names.append((int(columns[index]), table.names[indices[index]]))
        return signs, opposite_names

    def format_columns(self, columns: Array) -> list[str]:
        """Return each column's stored names, or else its placeholder."""
        if self.featurizer is None or not columns.size:
            return [self._output_names[column] for column in columns.tolist()]
        sources = self._to_source_columns(columns)
        return list(self._column_map.format_columns(self.featurizer.stored_names, sources))

    def iter_name_fractions(
        self, records: Any, row_columns: list[Array]
    ) -> Iterator[FeatureValueFractions]:
        """Yield for each row how its names divide the cells in the given, sorted columns."""
        sizes = np.array([columns.size for columns in row_columns], np.int64)
        cell_rows = np.repeat(np.arange(sizes.size), sizes)
        cell_columns = np.concatenate([_EMPTY, *row_columns])
        names, features, keys, values, signs = self._collect_named_entries(records)
        cell_keys = np.append(cell_rows * self.size + cell_columns, _SENTINEL_KEY)
        cells = cell_keys.searchsorted(keys)
        values = values * signs * (cell_keys[cells] == keys)
        # Steps saw only the column's sum, so it is divided in proportion to the raw values.
        totals = np.bincount(cells, values, cell_keys.size)
        kept, unnamed = (values != 0) & (totals[cells] != 0), np.flatnonzero(totals[:-1] == 0)
        unnamed_columns, placeholder_indices = np.unique(cell_columns[unnamed], return_inverse=True)
        fractions = np.append(values[kept] / totals[cells[kept]], np.ones(unnamed.size))
        features = np.append(features[kept], len(names) + placeholder_indices)
        cells = np.append(cells[kept], unnamed)
        signs = np.append(signs[kept], np.ones(unnamed.size))
        names += self.format_columns(unnamed_columns)

        ranks = np.empty(len(names), np.int64)
        ranks[sorted(range(len(names)), key=names.__getitem__)] = np.arange(len(names))
        order = np.argsort(cell_rows[cells] * len(names) + ranks[features])
        rows, sorted_names = cell_rows[cells[order]], np.array(names, object)[features[order]]
        cells, fractions = cells[order] - compute_offsets(sizes)[rows], fractions[order]
        fields = sorted_names, cells, fractions, signs[order]
        for start, stop in pairwise(rows.searchsorted(np.arange(sizes.size + 1)).tolist()):
            yield FeatureValueFractions(*(field[start:stop] for field in fields))

    def _count_record_names(self, records: Any, hash_filter: HashFilter) -> FeatureNames:
        if isinstance(self._model, Pipeline):
            records = self._model.convert_records(records)
        return count_names(self.featurizer.plan, records, hash_filter).to_names()

    def _collect_named_entries(self, records: Any) -> tuple[list[str], Array, Array, Array, Array]:
        """Return names and, for each entry, its name's index, cell key, raw value and hash sign."""
        names: list[str] = []
        features, keys, values, signs = [_EMPTY], [_EMPTY], [np.empty(0)], [np.empty(0)]
        if self.featurizer is None:
            return names, _EMPTY, _EMPTY, values[0], signs[0]
        hash_filter = self._column_map.build_filter(self._sources)
        for entries in iter_entries(self.featurizer.plan, records, hash_filter):
            sources = self._column_map.find_columns(entries.block, entries.hashes)
            columns = self._to_model_columns(sources)
            negated = self._column_map.signed[entries.block] & (entries.hashes >= 2**31)
            features.append(entries.features + len(names))
            keys.append(entries.rows * self.size + columns[entries.features])
            values.append(entries.values)
            signs.append(np.where(negated[entries.features], -1.0, 1.0))
            names += entries.names
        return (
            names,
            np.concatenate(features),
            np.concatenate(keys),
            np.concatenate(values),
            np.concatenate(signs),
        )

    @cached_property
    def _output_names(self) -> list[str]:
        try:
            return list(map(str, self._model.get_feature_names_out()))
        except AttributeError:  # a step that cannot name its output
            return [f"x{column}" for column in range(self.size)]

    def _to_source_columns(self, columns: Array) -> Array:
        return columns if self._sources is None else self._sources[columns]

    def _to_model_columns(self, sources: Array) -> Array:
        return sources if self._sources is None else self._sources.searchsorted(sources)
