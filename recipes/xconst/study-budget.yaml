title: The study's gpt-mt pair, trained three times as long
extends: study-settings.yaml
settings:
  max_train_step: 300
  languages: [de, fr, es]
  evaluate.directions: "*-*"
  pivot: none
grid:
  method:
    vanilla: {xconst_alpha: 0}
    XConST: {xconst_alpha: 0.25}
tables:
  - {title: 300 steps, rows: method, metrics: [bleu, chrf, off_target, copy]}
