data: table.csv
target: y
model: {preset: ridge, params: {alpha: 3}}
metric: [rms, mae]
split: {folds: 3, repeats: 1}
tolerance: 10%
ablate:
  sources: site
  sizes: [0.5]
  ladder: true
  settings: {tuning: {alpha: default}}
  shares: true
  pairs: [[u0, n0]]
protected: [site]
require: {needed: [u0], not_needed: [n0]}
simplify: true
compress: true
