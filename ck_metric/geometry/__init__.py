"""Bilinear forms, their isometries and the metrics that they define."""
