summary: luu-2023, with each edit labelled by the suite's stronger model.
sampler: entropy
generator: bae-r
trainer: augment
edit_labels: relabelled
