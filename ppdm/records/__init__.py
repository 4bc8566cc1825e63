"""Protected records at each site, and the registry's view of their clusters."""
