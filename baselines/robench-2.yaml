summary: Our best combination. Online training, averaged with the start, behind normalise and spell-check.
sampler: null
generator: standard
trainer: online
training: {steps: 250, batch_size: 32, learning_rate: 3e-5, warmup_steps: 20, dropout: false, mixed_precision: true}
average: 0.5
defences: [normalise, spell-check]
