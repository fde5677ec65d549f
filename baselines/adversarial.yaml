summary: Adversarial training (Chen and Ji 2022) on the whole pool and on TextFooler-style attacks of random rows.
sampler: random
generator: textfooler
trainer: adversarial
