"""Steps that drop training rows."""
