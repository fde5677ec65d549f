summary: Our own. The prediction on a BAE-R edit is drawn to that on its original, with replay and weight averaging.
sampler: entropy
generator: {name: bae-r, steps: 4}
trainer: {name: consistency, weight: 3, divergence: to-original}
replay: 0.5
average: 0.3
training: {batch_size: 32, dropout: false}
