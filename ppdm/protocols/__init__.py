"""The trust abstraction and the secure operations written on it."""
