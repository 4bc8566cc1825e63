"""Reading and cleaning one's own table."""
