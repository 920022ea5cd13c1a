"""The model interface and the scikit-learn estimators."""
