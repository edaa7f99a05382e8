# The paper's protocol: learn from the whole corpus, and score on it.
data:
  init_args:
    train_split: ${vars.full_corpus}
    test_split: ${vars.full_corpus}
