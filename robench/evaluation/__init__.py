"""A module for each measurement: its stage, its outcome type, its metrics and its columns."""
