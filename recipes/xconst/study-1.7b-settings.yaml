# The set-up of the studies on SmolLM2-1.7B. study_data.py writes their data.
settings:
  model_name: HuggingFaceTB/SmolLM2-1.7B
  data_path: outputs/study-data/train.jsonl
  use_peft: true
  lr: 5e-4
  pairs_per_step: 8
  run_validation: false

  limit: 100
  beam_size: 1
  metrics: [bleu, chrf, off_target]
