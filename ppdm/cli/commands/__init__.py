"""One module per command; each has a `register(app)` that the main program finds."""
