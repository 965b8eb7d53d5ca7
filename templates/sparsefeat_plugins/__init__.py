"""Templates for sparsefeat. Nothing is imported here, so one broken module spares the others."""
