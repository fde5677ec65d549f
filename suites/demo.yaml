summary: A demonstration on NLI rows made from templates. Needs neither datasets nor NLTK data.
notice: These rows are made from templates, and have a small vocabulary. Gains on real text are on the leaderboard.
labels: [entailment, neutral, contradiction]
model: cross-encoder/nli-MiniLM2-L6-H768
masked_lm: distilbert/distilroberta-base
# vaderSentiment's lexicon stands in for SentiWordNet, and TextBlob's pattern tagger for NLTK's.
lexicon: packaged

train: {templates: train, text: [premise, hypothesis], label: label, group: template}
validation: {templates: validation, text: [premise, hypothesis], label: label, group: template}
tests:
  unseen-templates:
    templates: test
    text: [premise, hypothesis]
    label: label
    group: template
    domain: in
    rule: True by construction. No template is one of those trained on.
  syntax:
    templates: syntax
    text: [premise, hypothesis]
    label: label
    group: template
    rule: True by construction. The hypothesis repeats the premise's words, so overlap is no guide.

attacks: [standard]
attacked_rows: 54
attack: {family_rows: 9}
agreement: {rows: 6}
method:
  sample: 32
  training: {steps: 16, warmup_steps: 4}
baselines: [untrained, robench-2]
baseline_settings:
  robench-2: {training: {steps: 20, batch_size: 16, warmup_steps: 4}}

presets:
  smoke:
    test_rows: 36
    attacked_rows: 6
    attack: {family_rows: 2}
    agreement: {rows: 2}
    method: {sample: 12, training: {steps: 4, warmup_steps: 1}}
    baseline_settings: {robench-2: {training: {steps: 2, warmup_steps: 1}}}
