# Every loss on a frozen encoder, with both protocols.
extends: llp_paper.yaml
axes:
  data: {values: [hyperpartisan, imdb_subset, rotten_tomatoes, medical_question_pairs, financial_phrasebank]}
  encoder: {values: [frozen]}
  bags: {values: [fixed, redrawn]}
  method: {values: [dllp, llpselfclr, tv, tv_ssc, count, oracle]}
compare_with: {encoder: distilbert}
