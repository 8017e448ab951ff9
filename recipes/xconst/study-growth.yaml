title: How XConST's effect grows with training, with SmolLM2-1.7B under a prompt that fails
extends: study-1.7b-settings.yaml
settings:
  prompt_type: s-enc-t-enc
  testset: outputs/study-data/test.jsonl
  pivot: none
grid:
  max_train_step: [30, 60, 120]
  method:
    vanilla: {xconst_alpha: 0}
    XConST: {xconst_alpha: 0.1}
tables:
  - title: Quality and language
    rows: [max_train_step, method]
    groups: {X-Y: "**-**", English-centric: [en-*, "*-en"]}
    metrics: [chrf, off_target]
