summary: Syntactic augmentation (Min et al. 2020), for NLI. Its inverted sentences are aimed at HANS.
trainer: plain
extra: syntactic
training: {steps: 250, batch_size: 32, learning_rate: 3e-5, warmup_steps: 20, dropout: false, mixed_precision: true}
