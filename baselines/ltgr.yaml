summary: LTGR (Du et al. 2021). Self-distillation from a teacher that is smoothed by the shortcut degree.
trainer: ltgr
