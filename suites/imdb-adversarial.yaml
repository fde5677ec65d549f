extends: common/adversarial.yaml
summary: Adversarial training and FLAT on IMDB reviews, under eight attacks and two explainers.
labels: [negative, positive]

train:
  hub: stanfordnlp/imdb
  config: plain_text
  text: text
  label: label
  label_map: {neg: negative, pos: positive}
  split: train
  share: [0, 0.97]
validation:
  hub: stanfordnlp/imdb
  config: plain_text
  text: text
  label: label
  label_map: {neg: negative, pos: positive}
  split: train
  share: [0.97, 1]
  limit: 1000
  rule: Held out of the train split, for choosing settings.
  citation: Maas et al. 2011
tests:
  imdb:
    hub: stanfordnlp/imdb
    config: plain_text
    text: text
    label: label
    label_map: {neg: negative, pos: positive}
    split: test
    domain: in
    citation: Maas et al. 2011

presets:
  laptop: {max_length: 250, test_rows: 2000, attacked_rows: 50, agreement: {rows: 50}, method: {sample: 500}}
  paper:
    max_length: 250
    # Ten epochs.
    base: {training: {steps: 7600}}
    method: {training: {steps: 7600}}
