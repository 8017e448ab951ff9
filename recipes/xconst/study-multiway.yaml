# After study_data.py. It is scored on dev; --testset outputs/study-data/test.jsonl is for the final figures.
title: X-Y translation from English-centric data alone, with SmolLM2-1.7B
settings:
  model_name: HuggingFaceTB/SmolLM2-1.7B
  data_path: outputs/study-data/train.jsonl
  use_peft: true
  lr: 5e-4
  pairs_per_step: 8
  max_train_step: 30
  run_validation: false

  testset: outputs/study-data/dev.jsonl
  limit: 100
  beam_size: 1
  metrics: [bleu, chrf, off_target]
grid:
  prompt_type: [s-enc-t-enc, gpt-mt]
  method:
    vanilla: {xconst_alpha: 0}
    XConST: {xconst_alpha: 0.1}
  stages:
    one-stage: {}
    multiway: {multiway: true}
tables:
  - title: Quality and language
    rows: [prompt_type, method, stages]
    groups: {X-Y: "**-**", pivot: pivot, English-centric: [en-*, "*-en"]}
    metrics: [chrf, off_target]
