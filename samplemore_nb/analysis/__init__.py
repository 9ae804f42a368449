"""Statistics, tables and pool replay over stored results."""
