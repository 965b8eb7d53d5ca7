"""Corpora larger than memory: featurizing into shards, on every core or on a Dask cluster."""
