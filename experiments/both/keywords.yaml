recipe: self_train
data:
  init_args:
    keywords: ${vars.keywords}
