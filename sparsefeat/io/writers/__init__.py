"""Writers for feature matrices."""
