# Tables 3 and 4: what TV* and SSC each add. It needs a GPU.
extends: llp_paper.yaml
axes:
  data: {values: [hyperpartisan, rotten_tomatoes, imdb, financial_phrasebank]}
  encoder: {values: [longformer]}
  method: {values: [dllp, tv, tv_ssc]}
