"""Recipes: from a TOML file to an unfitted pipeline."""
