extends: common/adversarial.yaml
summary: Adversarial training and FLAT on TREC questions, under eight attacks and two explainers.
labels: [abbr, desc, enty, hum, loc, num]

train:
  hub: SetFit/TREC-QC
  text: text
  label: label_coarse_original
  split: train
  share: [0, 0.9]
validation:
  hub: SetFit/TREC-QC
  text: text
  label: label_coarse_original
  split: train
  share: [0.9, 1]
  limit: 1000
  rule: Held out of the train split, for choosing settings.
  citation: Li and Roth 2002
tests:
  trec:
    hub: SetFit/TREC-QC
    text: text
    label: label_coarse_original
    split: test
    domain: in
    rule: The six coarse classes. Only 9 rows are abbreviations.
    citation: Li and Roth 2002

presets:
  paper:
    # Ten epochs.
    base: {training: {steps: 1530}}
    method: {sample: 2400, training: {steps: 1530}}
