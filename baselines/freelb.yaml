summary: FreeLB (Zhu et al. 2020) on the whole pool, with the published settings for BERT.
trainer: freelb
training: {steps: 250, batch_size: 32, learning_rate: 3e-5, warmup_steps: 20, dropout: false, mixed_precision: true}
