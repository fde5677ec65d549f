extends: common/adversarial.yaml
summary: Adversarial training and FLAT on SST-2, under eight attacks and two explainers.
labels: [negative, positive]

train:
  hub: stanfordnlp/sst2
  text: sentence
  label: label
  split: train
  share: [0, 0.97]
  phrases: true
validation:
  hub: stanfordnlp/sst2
  text: sentence
  label: label
  split: train
  share: [0.97, 1]
  phrases: true
  limit: 1000
  rule: Held out of the train split, for choosing settings.
  citation: Socher et al. 2013
tests:
  sst2:
    hub: stanfordnlp/sst2
    text: sentence
    label: label
    split: validation
    domain: in
    rule: The validation split, since the test split has no labels.
    citation: Socher et al. 2013

presets:
  laptop:
    pins: sst2-adversarial
  paper:
    # Ten epochs.
    base: {training: {steps: 20400}}
    method: {training: {steps: 20400}}
