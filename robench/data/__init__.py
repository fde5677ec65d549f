"""Sources of rows, label alignment, and seeded draws."""
