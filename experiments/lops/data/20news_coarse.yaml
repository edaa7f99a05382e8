data:
  class_path: NewsgroupsCoarse
  init_args:
    keywords: ${oc.env:LLP_LIGHTNING_DATA,data}/20newsgroups/seed_words_coarse.json
vars:
  full_corpus: all
