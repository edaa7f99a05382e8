# A sweep on keywords alone. Run it from the repository's root.
project: llp-lightning
command:
  - ${env}
  - llp-lightning
  - fit
  - --config=experiments/lops/data/ag_news.yaml
  - --config=experiments/lops/corpus/test_split.yaml
  - --config=experiments/lops/encoders/frozen.yaml
  - --data.validation_fraction=0.2
  - --save_model=false
  - ${args}
method: grid
metric:
  name: val_keyword_score
  goal: maximize
parameters:
  self_train.selector:
    values: [Standard, LOPS]
  self_train.rounds:
    values: [1, 3]
  model.lr:
    values: [3.0e-4, 3.0e-3, 3.0e-2]
