data:
  class_path: RottenTomatoes
  init_args:
    bag_size: 32
vars:
  published:  # Tables 6 and 7
    longformer: {epochs: 10, lr: 2.0e-4, lambda: 1, alpha: 0.33}
    roberta: {epochs: 10, lr: 2.0e-4, lambda: 1, alpha: 0.33}
    bert: {epochs: 10, lr: 2.0e-3, lambda: 1.0e-3, alpha: 0.33}
    distilbert: {epochs: 10, lr: 2.0e-4, lambda: 1.0e-6, alpha: 0.33}
