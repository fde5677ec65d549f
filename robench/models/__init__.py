"""Classifier, masked LM and sentence encoder. All batching, devices and truncation live here."""
