"""Boosted sums of products of the owners' rules, for columns split between owners."""
