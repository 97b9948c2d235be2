"""Splat file formats, one module each."""
