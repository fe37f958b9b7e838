"""Starts, and the ways down from them."""
