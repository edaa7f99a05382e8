data:
  class_path: IMDB
  init_args:
    bag_size: 32
vars:
  published:  # Tables 6 and 7
    longformer: {epochs: 10, lr: 3.0e-3, lambda: 1, alpha: 0.5}
    roberta: {epochs: 10, lr: 3.0e-3, lambda: 0, alpha: 1}
    bert: {epochs: 10, lr: 3.0e-3, lambda: 1.0e-4, alpha: 3.5}
    distilbert: {epochs: 10, lr: 3.0e-3, lambda: 0, alpha: 4}
