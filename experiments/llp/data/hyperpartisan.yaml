data:
  class_path: Hyperpartisan
  init_args:
    bag_size: 16
vars:
  published:  # Tables 6 and 7
    longformer: {epochs: 20, lr: 5.0e-5, lambda: 1, alpha: 1}
    roberta: {epochs: 10, lr: 3.0e-3, lambda: 1, alpha: 2.5}
    bert: {epochs: 20, lr: 5.0e-5, lambda: 1, alpha: 1}
    distilbert: {epochs: 10, lr: 5.0e-5, lambda: 1, alpha: 1}
