summary: A suite file of format 2. Never edit it, nor the files beside it.
labels: [entailment, neutral, contradiction]
model: cross-encoder/nli-MiniLM2-L6-H768
masked_lm: distilbert/distilroberta-base
lexicon: packaged
max_length: 64

train: {templates: train, text: [premise, hypothesis], label: label, group: template, limit: 40}
validation: {templates: validation, text: [premise, hypothesis], label: label, group: template}
tests:
  near: {templates: test, text: [premise, hypothesis], label: label, group: template, domain: in}
  own:
    file: pairs.csv
    text: [premise, hypothesis]
    label: gold
    label_map: {yes: entailment, maybe: neutral, no: contradiction}
    slices: topic
    report: r3
test_rows: 12

edit: {max_share: 0.3, max_queries: 1000}
attacks: [standard, guided, typos]
attack: {family_rows: 2, without: spacing}
judge: none
attacked_rows: 6
agreement: {rows: 3, top_k: [5, 1], on_attack: true, explainer: {name: integrated-gradients, steps: 4}}
method:
  sampler: margin
  generator: guided
  trainer: {name: consistency, weight: 2}
  sample: 6
  replay: 0.5
  training: {steps: 2, warmup_steps: 1, learning_rate: 2e-5}

presets:
  larger: {attacked_rows: 12}
