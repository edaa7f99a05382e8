# The last fifth of the test split scores a model of 4,000 of the rest.
data:
  class_path: NewsgroupsCoarse
  init_args:
    train_split: test
    test_split: null
    max_texts: 4000
vars:
  keywords: ${oc.env:LLP_LIGHTNING_DATA,data}/20newsgroups/seed_words_coarse.json
