title: How XConST's effect grows with training, with SmolLM2-1.7B under a prompt that fails and one that works
extends: study-1.7b-settings.yaml
settings:
  testset: outputs/study-data/test.jsonl
  pivot: none
grid:
  prompt_type: [s-enc-t-enc, gpt-mt]
  max_train_step: [30, 60, 120]
  method:
    vanilla: {xconst_alpha: 0}
    XConST: {xconst_alpha: 0.1}
tables:
  - title: Quality and language
    rows: [prompt_type, max_train_step, method]
    groups: {X-Y: "**-**", English-centric: [en-*, "*-en"]}
    metrics: [chrf, off_target]
