extends: common/adversarial.yaml
summary: Adversarial training and FLAT on AG News topics, under eight attacks and two explainers.
labels: [world, sports, business, sci/tech]

train:
  hub: fancyzhx/ag_news
  text: text
  label: label
  split: train
  share: [0, 0.97]
validation:
  hub: fancyzhx/ag_news
  text: text
  label: label
  split: train
  share: [0.97, 1]
  limit: 1000
  rule: Held out of the train split, for choosing settings.
  citation: Zhang, Zhao and LeCun 2015
tests:
  agnews:
    hub: fancyzhx/ag_news
    text: text
    label: label
    split: test
    domain: in
    licence: non-commercial
    citation: Zhang, Zhao and LeCun 2015

presets:
  paper:
    # Ten epochs.
    base: {training: {steps: 36400}}
    method: {training: {steps: 36400}}
