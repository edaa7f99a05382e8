# The LOPS paper's recipe with DistilBERT in place of BERT, on the 7,600 texts of AG News' test split.
extends:
  - lops/data/ag_news.yaml
  - lops/corpus/test_split.yaml
  - lops/encoders/distilbert.yaml
