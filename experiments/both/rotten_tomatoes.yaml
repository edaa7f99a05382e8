data:
  class_path: RottenTomatoes
vars:
  keywords: ${oc.env:LLP_LIGHTNING_DATA,data}/rotten_tomatoes/seed_words.json
