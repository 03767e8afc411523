experiment:
  function: train.py:train
  params: {boost: 1}
  across: {size: [1, 2]}
  seeds: 3
  metric: accuracy
  higher_is_better: true
ablate:
  settings: {boost: {boost: 0}}
output: experiment
