extends: ../finetuned.yaml
vars:
  encoder: bert
model:
  class_path: BertModule
