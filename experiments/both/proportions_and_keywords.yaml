data:
  init_args:
    keywords: ${vars.folder}/seed_words.json
