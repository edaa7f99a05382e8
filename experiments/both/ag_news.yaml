# The last fifth of the test split scores a model of the rest.
data:
  class_path: AGNews
  init_args:
    train_split: test
    test_split: null
vars:
  keywords: ${oc.env:LLP_LIGHTNING_DATA,data}/ag_news/seed_words.json
