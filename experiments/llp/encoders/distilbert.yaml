extends: ../finetuned.yaml
vars:
  encoder: distilbert
model:
  class_path: DistilBertModule
