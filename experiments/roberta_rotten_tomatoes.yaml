# A cell of the LLP paper: RoBERTa on Rotten Tomatoes, with TV* + SSC.
extends:
  - llp/data/rotten_tomatoes.yaml
  - llp/encoders/roberta.yaml
  - llp/methods/tv_ssc.yaml
  - llp/bags/redrawn.yaml
