"""The plan, its stages, the store and the executor."""
