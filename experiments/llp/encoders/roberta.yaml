extends: ../finetuned.yaml
vars:
  encoder: roberta
model:
  class_path: RobertaModule
