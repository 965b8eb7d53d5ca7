"""Templates: immutable descriptions of features, one file per family."""
