"""Nearest neighbours over tables that stay with their owners."""
