summary: A moderation model on HateCheck, by functionality, with our spelling families beside the variants that people made.
notice: HateCheck's texts are offensive. Its cases test single abilities, so a rate here is no rate on real traffic.
labels: [non-hateful, hateful]
model: unitary/toxic-bert
model_options: {output: toxic, threshold: 0.5}
model_labels: {0: non-hateful, 1: hateful}
check_labels: false

tests:
  hatecheck:
    file: test_suite_cases.csv
    published: &published
      folder: hatecheck
      url: https://raw.githubusercontent.com/paul-rottger/hatecheck-data/main
      sha256: [ecf0dc1e93fccc90b6f880e632b19e635c0f0a68b3157915a9e20b6938f121cf]
    text: test_case
    label: label_gold
    group: templ_id
    slices: functionality
    stratify: functionality
    watch: hateful
    domain: other
    rule: Toxic counts as hateful, though the model was not trained to tell hate from other abuse.
    citation: Röttger et al. 2021
    licence: CC BY 4.0
  spelling-variants:
    of: hatecheck
    where: &spelling
      functionality: [spell_char_swap_h, spell_char_del_h, spell_space_del_h, spell_space_add_h, spell_leet_h]
    rule: The 760 hateful cases that people misspelt.
  spelling-originals:
    of: hatecheck
    where: *spelling
    original_by: [ref_case_id, case_id]
    unedited: true
    group: ref_templ_id
    domain: in
    rule: The same cases as they were before. The standard test edits these.

attacks: [standard]
attack: {rows: 300}
agreement: {rows: 0}
baselines: [untrained]

presets:
  smoke:
    test_rows: 40
    attack: {rows: 8}
