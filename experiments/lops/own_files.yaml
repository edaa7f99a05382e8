# A corpus that is not on the hub: a folder with all.jsonl.gz (text, label) and seed_words.json.
data:
  class_path: SimulatedDataModule
  init_args:
    source: ${vars.folder}
    keywords: ${vars.folder}/seed_words.json
vars:
  folder: ${oc.env:LLP_LIGHTNING_DATA,data}/${vars.name}
  full_corpus: all
