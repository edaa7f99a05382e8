extends: ../finetuned.yaml
vars:
  encoder: longformer
model:
  class_path: LongformerModule
  init_args:
    activation_checkpointing: true
