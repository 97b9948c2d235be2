"""Cleaning, reducing and measuring captures, as plain functions on `Splats`."""
