# The paper's recipe on DistilBERT, which is half of BERT's work.
extends: bert.yaml
model:
  class_path: DistilBertModule
