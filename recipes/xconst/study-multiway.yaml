# After study_data.py. It is scored on dev; --testset outputs/study-data/test.jsonl is for the final figures.
title: X-Y translation from English-centric data alone, with SmolLM2-1.7B
extends: study-1.7b-settings.yaml
settings:
  max_train_step: 30
  testset: outputs/study-data/dev.jsonl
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
