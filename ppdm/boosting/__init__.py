"""Boosting over tables whose columns are split between owners."""
