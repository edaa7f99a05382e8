data:
  class_path: AGNews
  init_args:
    keywords: ${oc.env:LLP_LIGHTNING_DATA,data}/ag_news/seed_words.json
vars:
  full_corpus: train
