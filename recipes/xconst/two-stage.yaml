# Needs the folder opus28 (see docs/guides/paper.md), and:
#   xconst data multiway --data_path opus28 paper-train --output_dir outputs/multiway
# opus28 alone joins into only 325 rows, so the paper's data supplies the X-Y pairs.
title: Ways to serve X-Y directions, on one budget of steps
settings:
  architecture: 12E6D
  data_path: [opus28, paper-train, outputs/multiway]
  languages: [en, cs, de, ru, zh]
  directions: "*-*"
  xconst_alpha: 0
  sampling_temperature: 5
  max_train_step: 12000
  num_epochs: 1000  # the steps decide

  testset: flores
  evaluate.directions: "**-**"
  beam_size: 4
grid:
  system:
    bilingual: {one_model_per: direction}
    English-centric: {directions: [en-*, "*-en"]}
    many-to-one: {one_model_per: target}
    many-to-many: {}
    two-stage:  # a quarter of the steps go to 4 targets x 3 rates
      max_train_step: 9000
      specialize.max_train_step: 250
      specialize.num_epochs: 1000
      specialize.targets: [cs, de, ru, zh]
notes: The pivot baseline is the English-centric model going through English.
tables:
  - title: Directions without English
    rows: system
    groups: {direct: "*-*", pivot: pivot}
    metrics: [bleu, chrf, off_target]
