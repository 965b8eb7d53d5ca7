"""Drop-in replacements for scikit-learn's vectorizers."""
