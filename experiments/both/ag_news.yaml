# The last fifth of the test split scores a model of the rest.
data:
  class_path: SimulatedDataModule
  init_args:
    source: ${vars.folder}/test.jsonl.gz
vars:
  folder: ${oc.env:LLP_LIGHTNING_DATA,data}/ag_news
