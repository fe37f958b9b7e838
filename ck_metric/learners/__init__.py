"""Metric learners, as scikit-learn transformers."""
