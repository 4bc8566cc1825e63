"""Reducts, naive Bayes and rules over tables whose rows are split between owners."""
