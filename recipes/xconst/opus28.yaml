# Needs the 27 English-centric OPUS files in the folder opus28 (see docs/guides/paper.md), and access to Llama 2 on the hub.
title: 28 languages (Table 8)
published: published/opus28.csv
settings:
  data_path: opus28
  use_peft: true
  testset: flores
  pivot: none
  languages: [en, af, da, de, is, lb, nb, nl, ast, ca, es, fr, gl, oc, pt, ro,
              be, bg, bs, cs, hr, mk, pl, ru, sk, sl, sr, uk]
  evaluate.directions: [en-*, "*-en", es-*, "*-es", ru-*, "*-ru"]
grid:
  model:
    7B: {model_name: meta-llama/Llama-2-7b-hf}
    13B: {model_name: meta-llama/Llama-2-13b-hf}
  prompt_type: [t-enc, t-dec, s-enc-t-enc, s-enc-t-dec, gpt-mt]
  method:
    vanilla: {xconst_alpha: 0}
    XConST: {xconst_alpha: 0.1}
tables:
  - title: Table 8. English-, Spanish- and Russian-centric averages
    rows: [prompt_type, method]
    columns: model
    groups:
      xx-en: [en-*, "*-en"]
      xx-es: [zero_shot, es-*, "*-es"]
      xx-ru: [zero_shot, ru-*, "*-ru"]
    metrics: [bleu, comet]
