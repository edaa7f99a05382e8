# Figure 2c, with points that span the tables' values. It needs a GPU.
extends: llp_paper.yaml
axes:
  data: {values: [imdb]}
  encoder: {values: [bert]}
  method: {values: [tv_ssc]}
  lambda:
    flag: model.lambda_
    values: [0, 0.000001, 0.0001, 0.001, 0.01, 0.1, 1]
curve: lambda
published: null
