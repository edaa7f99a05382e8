data:
  class_path: FinancialPhraseBank
  init_args:
    bag_size: 16
vars:
  published:  # Tables 6 and 7
    longformer: {epochs: 10, lr: 2.0e-4, lambda: 0.01, alpha: 2.5}
    roberta: {epochs: 10, lr: 2.0e-4, lambda: 0.01, alpha: 2}
    bert: {epochs: 10, lr: 2.0e-3, lambda: 0.1, alpha: 1}
    distilbert: {epochs: 10, lr: 3.0e-3, lambda: 0.01, alpha: 4}
