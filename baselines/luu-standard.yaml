summary: luu-2023 with edits that keep the label in place of those of BAE-R.
sampler: entropy
generator: standard
trainer: augment
