# Figure 3b. It needs a GPU.
extends: llp_lambda.yaml
axes:
  data: {values: [financial_phrasebank]}
  encoder: {values: [roberta]}
