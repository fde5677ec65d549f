extends: common/shortcut.yaml
summary: LTGR and its baselines on inference. Train on MNLI; test on it, HANS and the matched half of MNLI-hard.
labels: [entailment, neutral, contradiction]

train:
  hub: nyu-mll/glue
  config: mnli
  split: train
  text: [premise, hypothesis]
  label: label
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
  hans:
    hub: jhu-cogsci/hans
    revision: refs/convert/parquet  # the main branch is a loading script
    split: validation
    text: [premise, hypothesis]
    label: label
    fold: {neutral: non-entailment, contradiction: non-entailment}
    cells: heuristic
    stratify: subcase
    rule: After the three-way prediction, neutral and contradiction count as non-entailment.
    citation: McCoy, Pavlick and Linzen 2019
    licence: MIT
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
    rule: The rows of MNLI matched that a hypothesis-only model gets wrong. Gururangan et al.'s own set has no labels.
    citation: Williams, Nangia and Bowman 2018; subset by Karimi Mahabadi, Belinkov and Henderson 2020
    licence: mostly the OANC licence

presets:
  paper:
    # Three epochs. The steps and the learning rate are our choice.
    base: {training: {steps: 36800}}
    method: {training: {steps: 36800}}
