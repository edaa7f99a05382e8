# Figure 2a. It needs a GPU.
extends: llp_paper.yaml
axes:
  data: {values: [rotten_tomatoes]}
  encoder: {values: [roberta]}
  method: {values: [dllp, llpselfclr, tv_ssc]}
  bag_size:
    flag: data.bag_size
    values: [2, 4, 8, 16, 32]
curve: bag_size
published: null
