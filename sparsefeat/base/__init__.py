"""The estimator interfaces, and the adapter for scikit-learn estimators."""
