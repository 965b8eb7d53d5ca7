"""Steps that weight, center, scale or normalize values."""
