"""Fast, nameable sparse features from mail, text and tables."""

import lazy_loader

__version__ = "0.2.0"

# `__init__.pyi` lists the exports. Loading them on first use keeps `--help` and workers fast.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
