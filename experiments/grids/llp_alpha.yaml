# Figures 2b and 3a. The paper does not list its points, so these span its tables' values. It needs a GPU.
extends: llp_paper.yaml
axes:
  data: {values: [medical_question_pairs, hyperpartisan]}
  encoder: {values: [bert]}
  method: {values: [tv_ssc]}
  alpha:
    flag: model.loss.alpha
    values: [0.33, 0.5, 1, 2, 3, 4, 5]
curve: alpha
published: null
