# One round of the LOPS paper's recipe with DistilBERT, on a part of AG News that a CPU can do.
extends:
  - lops/data/ag_news.yaml
  - lops/corpus/test_split.yaml
  - lops/encoders/bert.yaml
model:
  class_path: DistilBertModule
  init_args:
    max_length: 48
trainer:
  max_epochs: 2
data:
  init_args:
    max_texts: 1200
self_train:
  rounds: 1
