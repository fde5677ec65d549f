summary: Online training on the whole pool, with the standard test's families in wordings that the test never uses.
sampler: null
generator: standard
trainer: online
training: {steps: 250, batch_size: 32, learning_rate: 3e-5, warmup_steps: 20, dropout: false, mixed_precision: true}
average: 0.5
