"""Saving and loading models."""

from sparsefeat.storage.model_file import describe, fingerprint, load, save

__all__ = ["describe", "fingerprint", "load", "save"]
