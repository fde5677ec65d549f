summary: Natural language inference. Train on MNLI; test on MNLI matched, ANLI, the GLUE diagnostics, HANS, FEVER and AdvGLUE.
labels: [entailment, neutral, contradiction]
model: cross-encoder/nli-MiniLM2-L6-H768
masked_lm: distilbert/distilroberta-base
relabeller: FacebookAI/roberta-large-mnli
max_length: 512

train:
  hub: nyu-mll/glue
  config: mnli
  split: train
  text: [premise, hypothesis]
  label: label
  limit: 12000
validation:
  hub: nyu-mll/glue
  config: mnli
  split: validation_mismatched
  text: [premise, hypothesis]
  label: label
  limit: 500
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
    limit: 2000
    citation: Williams, Nangia and Bowman 2018
    licence: mostly the OANC licence
  anli:
    hub: facebook/anli
    config: plain_text
    split: [test_r1, test_r2, test_r3]
    text: [premise, hypothesis]
    label: label
    slices: _part
    stratify: _part
    limit: 1200
    citation: Nie et al. 2020
    licence: CC BY-NC 4.0
  diagnostics:
    hub: pietrolesci/glue_diagnostics
    split: test
    text: [premise, hypothesis]
    label: label
    report: r3
    categories: [lexical semantics, predicate-argument structure, logic, knowledge]
    rule: The classes are unbalanced, so GLUE's own score is R3.
    citation: Wang et al. 2019
  hans:
    hub: jhu-cogsci/hans
    revision: refs/convert/parquet  # the main branch is a loading script
    split: validation
    text: [premise, hypothesis]
    label: label
    fold: {neutral: non-entailment, contradiction: non-entailment}
    cells: heuristic
    stratify: subcase
    limit: 1980
    rule: After the three-way prediction, neutral and contradiction count as non-entailment.
    citation: McCoy, Pavlick and Linzen 2019
    licence: MIT
  fever-symmetric:
    file: symmetric_v0.1/fever_symmetric_generated.jsonl
    published:
      folder: fever_symmetric
      url: https://raw.githubusercontent.com/TalSchuster/FeverSymmetric/master
      sha256: [83a4aac042192ebc159b4478dc5316f9e25094e41ddc97c3b1cea825ad2943eb]
    text: [evidence_sentence, claim]
    label: label
    label_map: {supports: entailment, refutes: contradiction}
    among: [entailment, contradiction]
    rule: Supports is entailment and refutes is contradiction. The prediction is the larger of those two.
    citation: Schuster et al. 2019
    licence: CC BY-SA 3.0
  advglue:
    file: dev_ann.json
    published:
      folder: adv_glue_annotated
      url: https://raw.githubusercontent.com/adversarialglue/adversarialglue.github.io/master/dataset
      sha256: [c30d236d15577530d9cd62419e1f4116b1835391d373fef51a2a7328ea1b2be3]
    sheet: mnli
    text: [premise, hypothesis]
    originals: [original_premise, original_hypothesis]
    group: _original
    label: label
    label_map: {0: entailment, 1: neutral, 2: contradiction}
    domain: other
    rule: Edits by published attacks, each with a label that crowd workers confirmed. Only those with an original.
    citation: Wang et al. 2021
    licence: CC BY-SA 4.0
  advglue-originals: {of: advglue, unedited: true, rule: The same rows before the edits.}

extra:
  syntactic:
    file: inv_trsf_large.tsv
    published:
      folder: syntactic_augmentation
      url: https://raw.githubusercontent.com/Aatlantise/syntactic-augmentation-nli/master/datasets
      sha256: [abefff50916fc566fcbb0336134bc449b19d6a54db1f3e924e0174314569b3ef]
    delimiter: "\t"
    quoting: none
    text: [8, 9]
    label: 11
    aimed_at: hans
    rule: MNLI hypotheses, each with its subject and object exchanged, all labelled neutral.
    citation: Min et al. 2020
    licence: MIT, on MNLI's text

edit: {max_share: 0.2}
attacks: [standard, bae-r]
agreement: {rows: 100}
method:
  sample: 1200
  # Luu's five epochs over 1,200 rows and their edits, as a fixed number of steps that the control shares.
  training: {steps: 1500, batch_size: 8, learning_rate: 1e-5, warmup_steps: 50, mixed_precision: true}
baselines: [untrained, luu-2023]
baseline_settings:
  online: {training: &short {steps: 100, warmup_steps: 10}, average: 0.4}
  robench-2: {training: *short, average: 0.4, extra: syntactic}
  freelb: &pool {training: *short}
  r-drop: *pool
  syntactic: *pool

presets:
  laptop:
    pins: nli-ood
    attack: {rows: 200, family_rows: 30}
    attacked_rows: 50
    agreement: {rows: 50}
  smoke:
    notice: The smoke preset proves the wiring. Its figures are too few to compare methods by.
    train: {limit: 200}
    test_rows: 60
    attacked_rows: 12
    agreement: {rows: 4}
    method: {sample: 12, training: {steps: 4, warmup_steps: 1}}
    baseline_settings:
      online: &few {training: {steps: 4, batch_size: 8, warmup_steps: 1}}
      robench-2: *few
      freelb: *few
      r-drop: *few
      syntactic: *few
  paper:
    model: FacebookAI/roberta-large-mnli
    relabeller: MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli
    masked_lm: FacebookAI/roberta-large
    train: {limit: null}
    validation: {limit: null}
    tests:
      mnli-matched: {limit: null}
      anli: {limit: null}
      hans: {limit: null}
      fever-symmetric: null
      fever-nli:
        hub: pietrolesci/nli_fever
        split: dev
        text: [hypothesis, premise]  # this copy has the claim under premise
        label: label
        rule: Supports, not enough info and refutes are entailment, neutral and contradiction.
        citation: Nie, Chen and Bansal 2019
    attacked_rows: 550
    attack: {rows: 5000, family_rows: 1000}
    agreement: {rows: 550}
    baseline_settings:
      online: &many {training: {steps: 2000, learning_rate: 1e-5, warmup_steps: 100}}
      robench-2: *many
      freelb: *many
      r-drop: *many
      syntactic: *many
