extends: common/shortcut.yaml
summary: LTGR and its baselines on two-class fact verification. Train on FEVER; test on it and on Symmetric v1 and v2.
labels: [supports, refutes]

train:
  file: fever.train.jsonl
  published:
    folder: fever
    manual: https://github.com/TalSchuster/FeverSymmetric (the processed training data that its README links)
  otherwise: {file: train_gold_evidence.csv.gz, label: label}
  text: [evidence, claim]
  label: gold_label
  label_map: {not enough info: null}  # these have no gold evidence
  tidy: fever
  group: claim
  share: [0, 0.97]
# The Symmetric sets derive from FEVER's dev set, and v0.2's dev split shares claims with v0.1. So neither is used here.
validation:
  file: fever.train.jsonl
  published:
    folder: fever
    manual: https://github.com/TalSchuster/FeverSymmetric (the processed training data that its README links)
  otherwise: {file: train_gold_evidence.csv.gz, label: label}
  text: [evidence, claim]
  label: gold_label
  label_map: {not enough info: null}  # these have no gold evidence
  tidy: fever
  group: claim
  share: [0.97, 1]
  limit: 1000
  rule: Held out of the training claims, for choosing settings.
  citation: Thorne et al. 2018
  licence: CC BY-SA 3.0

tests:
  fever:
    file: fever.dev.jsonl
    published:
      folder: fever
      manual: https://github.com/TalSchuster/FeverSymmetric (the processed evaluation data that its README links)
    otherwise: {file: dev_single_evidence.jsonl.gz}
    text: [evidence, claim]
    label: gold_label
    label_map: {not enough info: null}
    tidy: fever
    group: claim
    domain: in
    rule: The dev set, with one sentence of evidence a row. Rows with one claim count as related.
    citation: Thorne et al. 2018, prepared by Schuster et al. 2019
    licence: CC BY-SA 3.0
  symmetric-v1:
    file: symmetric_v0.1/fever_symmetric_generated.jsonl
    published:
      folder: fever_symmetric
      url: https://raw.githubusercontent.com/TalSchuster/FeverSymmetric/master
      sha256: [83a4aac042192ebc159b4478dc5316f9e25094e41ddc97c3b1cea825ad2943eb]
    text: [evidence_sentence, claim]
    label: label
    tidy: fever
    rule: The 717 generated pairs.
    citation: Schuster et al. 2019
    licence: CC BY-SA 3.0
  symmetric-v2:
    file: symmetric_v0.2/fever_symmetric_test.jsonl
    published:
      folder: fever_symmetric
      url: https://raw.githubusercontent.com/TalSchuster/FeverSymmetric/master
      sha256: [b2ff560615bd3337c858bc5b09256d04f39aaa034aaae2351bb2d6345c110f83]
    text: [evidence, claim]
    label: label
    tidy: fever
    rule: The test split. It shares two thirds of its claims with v1, so the interval of their mean is too narrow.
    citation: Schuster et al. 2019
    licence: CC BY-SA 3.0

presets:
  laptop:
    tests: {fever: {limit: 5000}}
  paper:
    # Three epochs. The steps and the learning rate are our choice.
    base: {training: {steps: 10000}}
    method: {training: {steps: 10000}}
