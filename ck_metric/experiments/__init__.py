"""Evaluation protocols, and the experiments of the paper."""
