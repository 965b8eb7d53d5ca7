"""The featurizer: execution plan, CSR assembly, column maps and feature names."""
