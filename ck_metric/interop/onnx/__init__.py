"""Fitted models as ONNX graphs of standard operators."""

from .export import to_onnx

__all__ = ["to_onnx"]
