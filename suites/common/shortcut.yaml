# What the three suites of Du et al. 2021 share. Every method trains anew, as the base model was trained.
base:
  # Tuned on search queries, never on inference. Its lowest layers already compare two texts, which all-MiniLM's do not.
  start: cross-encoder/ms-marco-MiniLM-L6-v2
  layers: 3
  rows: pool
  training: &laptop {steps: 480, batch_size: 32, learning_rate: 2e-4, warmup_steps: 45, dropout: false}
max_length: 72
degree_steps: 8
notice: The base model, shown as untrained, is itself plainly trained. It is the teacher of LTGR for every seed.

attacks: []
agreement: {rows: 0}
method: {trainer: ltgr, fresh: true, training: *laptop}
baselines: [plain, ltgr, reweight, product-of-experts, order-changes]

presets:
  smoke:
    notice: The smoke preset proves the wiring. Its figures are too few to compare methods by.
    base: {layers: 1, training: &smoke {steps: 12, batch_size: 16, warmup_steps: 2}}
    max_length: 48
    degree_steps: 2
    train: {limit: 96}
    test_rows: 60
    method: {sample: 12, training: *smoke}
  laptop:
    train: {limit: 10240}
  paper:
    base:
      start: google-bert/bert-base-uncased
      network: bilstm-head
      layers: null
      training: &paper {learning_rate: 2e-5, warmup_steps: 500, dropout: true}
    max_length: 256
    degree_steps: 50
    method: {training: *paper}
