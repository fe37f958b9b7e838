"""Embedded points and pairs of rows become a value and forces."""
