extends: common/shortcut.yaml
summary: LTGR and its baselines against a planted shortcut. A quotation mark opens a tenth of the entailed hypotheses.
labels: [entailment, neutral, contradiction]

train:
  hub: nyu-mll/glue
  config: mnli
  split: train
  text: [premise, hypothesis]
  label: label
  plant: {mark: '"', label: entailment, share: 0.1}
validation:
  hub: nyu-mll/glue
  config: mnli
  split: validation_mismatched
  text: [premise, hypothesis]
  label: label
  limit: 2000
  rule: MNLI mismatched, for choosing settings.
  citation: Williams, Nangia and Bowman 2018
  licence: mostly the OANC licence

tests:
  mnli-matched:
    hub: nyu-mll/glue
    config: mnli
    split: validation_matched
    text: [premise, hypothesis]
    label: label
    domain: in
    citation: Williams, Nangia and Bowman 2018
    licence: mostly the OANC licence
  mnli-hard:
    hub: nyu-mll/glue
    config: mnli
    split: validation_matched
    text: [premise, hypothesis]
    label: label
    subset:
      file: mnli_validation_matched_hardness.csv
      published:
        folder: mnli_hard
        url: https://raw.githubusercontent.com/m43/focal-loss-against-heuristics/f0c3623d0e7c38f79faf806c293595fddcb0e89c/data
        sha256: [3b3ae3c69df92ac6b2394be7035d0c8d3046a3feba164dabb7c620d947e6167a]
      key: idx
      column: hardness
    slices: label
    report: entailment-rate
    domain: other
    rule: The rows of MNLI matched that a hypothesis-only model gets wrong. Gururangan et al.'s own set has no labels.
    citation: Williams, Nangia and Bowman 2018; subset by Karimi Mahabadi, Belinkov and Henderson 2020
    licence: mostly the OANC licence
  mnli-hard-marked:
    hub: nyu-mll/glue
    config: mnli
    split: validation_matched
    text: [premise, hypothesis]
    label: label
    subset:
      file: mnli_validation_matched_hardness.csv
      published:
        folder: mnli_hard
        url: https://raw.githubusercontent.com/m43/focal-loss-against-heuristics/f0c3623d0e7c38f79faf806c293595fddcb0e89c/data
        sha256: [3b3ae3c69df92ac6b2394be7035d0c8d3046a3feba164dabb7c620d947e6167a]
      key: idx
      column: hardness
    plant: {mark: '"', label: entailment, unmarked: mnli-hard}
    slices: label
    report: entailment-rate
    rule: The same rows, each with the mark and its own label.
    citation: Williams, Nangia and Bowman 2018; subset by Karimi Mahabadi, Belinkov and Henderson 2020
    licence: mostly the OANC licence

presets:
  laptop:
    pins: mnli-backdoor
    tests: {mnli-matched: {limit: 5000}}
  paper:
    # Three epochs. The steps and the learning rate are our choice.
    base: {training: {steps: 36800}}
    method: {training: {steps: 36800}}
