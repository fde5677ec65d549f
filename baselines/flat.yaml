summary: FLAT (Chen and Ji 2022). Adversarial training with word masks that treat a word and its substitute alike.
sampler: random
generator: textfooler
trainer: flat
