# What the four suites of Chen and Ji 2022 share. `--set base.network=lstm,cnn` gives a table for each network.
base:
  start: sentence-transformers/all-MiniLM-L6-v2
  network: lstm
  rows: pool
  training: {steps: 900, batch_size: 64, learning_rate: 0.005, warmup_steps: 20, weight_decay: 0}
max_length: 50
notice: A Hub model's embedding table, under an LSTM or a CNN, is a substitute for the GoogleNews word2vec vectors.

attacks: [standard, textfooler, pwws, genetic, iga, pso, clare, bae]
attacked_rows: 100
attack: {rows: 1000}
agreement:
  rows: 100
  explainer: [integrated-gradients, {name: lime, samples: 200}]
  top_k: [5, 1, 3, 10]
  on_attack: true
method:
  sampler: random
  generator: textfooler
  trainer: flat
  rounds: 2
  sample: 2000
  training: {steps: 450, batch_size: 64, learning_rate: 0.005, warmup_steps: 20, weight_decay: 0}
baselines: [untrained, adversarial, flat]

presets:
  smoke:
    notice: The smoke preset proves the wiring. Its figures are too few to compare methods by.
    base: {training: {steps: 30, batch_size: 32, warmup_steps: 3}}
    max_length: 24
    train: {limit: 1000}
    test_rows: 60
    edit: {max_queries: 500}
    attacked_rows: 4
    attack: {rows: 12}
    agreement: {rows: 4}
    method: {sample: 12, training: {steps: 4, batch_size: 16, warmup_steps: 1}}
  laptop:
    train: {limit: 20000}
  paper:
    base:
      start: google-bert/bert-base-uncased
      network: transformer
      training: {batch_size: 32, learning_rate: 1e-5, warmup_steps: 100, weight_decay: 0.01}
    masked_lm: google-bert/bert-base-uncased
    attacked_rows: 1000
    agreement: {rows: 1000, explainer: [integrated-gradients, lime]}
    method:
      sample: 10000
      training: {batch_size: 32, learning_rate: 1e-5, warmup_steps: 100, weight_decay: 0.01}
