"""Matrices, strings, targets and layouts: the types that every layer exchanges."""
