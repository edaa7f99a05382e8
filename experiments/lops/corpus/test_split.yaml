# The test split is the corpus, which a laptop can do.
data:
  init_args:
    train_split: test
