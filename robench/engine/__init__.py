"""Stages, their keys, the store and the executors. It knows no method and no measurement."""
