# The paper's recipe: BERT is fine-tuned as the probe and as the classifier, at 2e-5 in batches of 32.
recipe: self_train
model:
  class_path: BertModule
  init_args:
    finetune: true
self_train:
  label_model: false
  rounds: 5
