data:
  class_path: NewsgroupsFine
  init_args:
    keywords: ${oc.env:LLP_LIGHTNING_DATA,data}/20newsgroups/seed_words_fine.json
vars:
  full_corpus: all
