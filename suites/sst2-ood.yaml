summary: Two-class sentiment. Train on SST-2; test on it, IMDB, Yelp, AdvGLUE and IMDB pairs that people revised.
labels: [negative, positive]
model: distilbert/distilbert-base-uncased-finetuned-sst-2-english
masked_lm: distilbert/distilroberta-base
relabeller: siebert/sentiment-roberta-large-english
max_length: 512

train:
  hub: stanfordnlp/sst2
  split: train
  text: sentence
  label: label
  share: [0, 0.98]
  phrases: true
  limit: 12000
validation:
  hub: stanfordnlp/sst2
  split: train
  text: sentence
  label: label
  share: [0.98, 1]
  phrases: true
  limit: 500
  rule: Held out of SST-2's train split, for choosing settings. The base model has seen these rows.
  citation: Socher et al. 2013

tests:
  sst2:
    hub: stanfordnlp/sst2
    split: validation
    text: sentence
    label: label
    domain: in
    rule: The validation split, since the test split has no labels.
    citation: Socher et al. 2013
  imdb:
    hub: stanfordnlp/imdb
    config: plain_text
    split: test
    text: text
    label: label
    label_map: {neg: negative, pos: positive}
    limit: 300
    rule: The labels as published.
    citation: Maas et al. 2011
  yelp:
    hub: Yelp/yelp_review_full
    config: yelp_review_full
    split: test
    text: text
    label: label
    label_map: {1 star: negative, 2 star: negative, 3 stars: null, 4 stars: positive, 5 stars: positive}
    limit: 300
    rule: One or two stars are negative, four or five positive. Three stars are no label.
    citation: Zhang, Zhao and LeCun 2015
    licence: Yelp Dataset Agreement (non-commercial)
  advglue:
    file: dev_ann.json
    published:
      folder: adv_glue_annotated
      url: https://raw.githubusercontent.com/adversarialglue/adversarialglue.github.io/master/dataset
      sha256: [c30d236d15577530d9cd62419e1f4116b1835391d373fef51a2a7328ea1b2be3]
    sheet: sst2
    text: sentence
    originals: original_sentence
    group: _original
    label: label
    label_map: {0: negative, 1: positive}
    domain: other
    rule: Edits by published attacks, each with a label that crowd workers confirmed. Only those with an original.
    citation: Wang et al. 2021
    licence: CC BY-SA 4.0
  advglue-originals: {of: advglue, unedited: true, rule: The same rows before the edits.}
  # These two revise the same reviews, so they stay out of the mean over domains.
  imdb-contrast:
    file: [test_original.tsv, test_contrast.tsv]
    published:
      folder: imdb_contrast
      url: https://raw.githubusercontent.com/allenai/contrast-sets/main/IMDb/data
      sha256:
        - 9dc78ddeb5cb6ff6060d24df33a83b6d29f9828994f4b1a5e0086f7e774713bd
        - 3bcb3bd41218b6a5d7bef7fe020a243919f3df0f12f55291b25ef8bbdbe04173
    text: Text
    label: Sentiment
    group: _row
    paired: true
    domain: other
    limit: 300
    rule: Each review with its revision by an expert, which has the other label.
    citation: Gardner et al. 2020
  imdb-counterfactual:
    file: test_paired.tsv
    published:
      folder: imdb_counterfactual
      url: https://raw.githubusercontent.com/acmi-lab/counterfactually-augmented-data/master/sentiment/combined/paired
      sha256: [9534b20850205c59015b313983cae7afb31c54c04ffcbd19cea7f1bce5011275]
    text: Text
    label: Sentiment
    group: batch_id
    paired: true
    domain: other
    limit: 300
    rule: Each review with its revision by a crowd worker, which has the other label.
    citation: Kaushik, Hovy and Lipton 2020
    licence: Apache 2.0

edit: {max_share: 0.2}
attacks: [standard, bae-r]
agreement: {rows: 100}
method:
  sample: 1200
  # Luu's five epochs over 1,200 rows and their edits, as a fixed number of steps that the control shares.
  training: {steps: 1500, batch_size: 8, learning_rate: 1e-5, warmup_steps: 50, mixed_precision: true}
baselines: [untrained, luu-2023]
baseline_settings:
  online: {average: 0.3}
  robench-2: {average: 0.3}

presets:
  laptop:
    pins: sst2-ood
    attack: {rows: 300, family_rows: 60}
    attacked_rows: 100
  smoke:
    notice: The smoke preset proves the wiring. Its figures are too few to compare methods by.
    max_length: 128
    train: {limit: 200}
    test_rows: 24
    attacked_rows: 12
    agreement: {rows: 4}
    method: {sample: 12, training: {steps: 4, warmup_steps: 1}}
    baseline_settings:
      online: &few {training: {steps: 4, batch_size: 8, warmup_steps: 1}}
      robench-2: *few
      freelb: *few
      r-drop: *few
  paper:
    masked_lm: FacebookAI/roberta-large
    train: {limit: null}
    validation: {limit: null}
    tests:
      imdb: {limit: null}
      yelp: {limit: null}
      imdb-contrast: {limit: null}
      imdb-counterfactual: {limit: null}
    attack: {family_rows: 872}
    agreement: {rows: 872}
    baseline_settings:
      online: &many {training: {steps: 2000, learning_rate: 1e-5, warmup_steps: 100}}
      robench-2: *many
      freelb: *many
      r-drop: *many
