summary: R-Drop (Liang et al. 2021) on the whole pool.
trainer: r-drop
training: {steps: 250, batch_size: 32, learning_rate: 3e-5, warmup_steps: 20, mixed_precision: true}
