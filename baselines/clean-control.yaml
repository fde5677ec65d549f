summary: Fine-tuning on the rows that luu-2023 samples, without edits, for the same steps.
sampler: entropy
trainer: clean
