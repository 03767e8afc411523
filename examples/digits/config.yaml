# Which switches of a small neural network matter? See docs/experiments.md.
experiment:
  function: train.py:train
  params: {augment: true, dropout: 0.2, momentum: 0.9, relu: true}
  seeds: 5
  metric: [accuracy, loss]
  higher_is_better: [true, false]
tolerance: 0.01   # a point of accuracy
ablate:
  settings:
    augmentation: {augment: false}
    dropout: {dropout: 0}
    momentum: {momentum: 0}
    nonlinearity: {relu: false}
