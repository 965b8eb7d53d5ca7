"""Preprocessing on sparse matrices: outliers, pruning, selection, weighting and scaling."""

import lazy_loader

# `__init__.pyi` lists the exports. Loading a model imports only the steps that it has.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
