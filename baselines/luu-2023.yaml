summary: Counterfactual adversarial training (Luu 2023). The least certain rows by entropy, with their BAE-R edits.
sampler: entropy
generator: bae-r
trainer: augment
edit_labels: inherited
