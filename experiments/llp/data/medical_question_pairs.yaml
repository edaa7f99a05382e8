data:
  class_path: MedicalQuestionPairs
  init_args:
    bag_size: 16
vars:
  published:  # Tables 6 and 7
    longformer: {epochs: 10, lr: 3.0e-5, lambda: 1, alpha: 1}
    roberta: {epochs: 10, lr: 3.0e-3, lambda: 1, alpha: 5}
    bert: {epochs: 10, lr: 3.0e-5, lambda: 0.01, alpha: 0.5}
    distilbert: {epochs: 10, lr: 3.0e-3, lambda: 1, alpha: 0.33}
