# The example: what does a model of diamond prices really need?
# docs/config.md lists every key. Paths are relative to this file.
data: data/diamonds.csv
target: price

model:
  stages:
    # Some stones are recorded with a size of 0 mm, or of several centimetres.
    - {name: trim, clip: {columns: [x, y, z], quantiles: [0.001, 0.999]}}
    - {name: volume, derive: "x * y * z"}
    # How heavy a stone is for its cut.
    - {name: carat_for_cut, condition: {column: carat, given: cut}}
  estimator:
    vote:
      ridge: ridge
      trees: {preset: boosting, params: {max_iter: 30, learning_rate: 0.3, max_leaf_nodes: 16}}
    weights: [1, 3]
  target_transform: log

split: {folds: 5}
tolerance: 5%               # of H0's error: a smaller loss does not matter

ablate:
  groups: {dimensions: [x, y, z]}
  shares:                   # how much of the model's success is due to each part
    players: groups
    stages: [volume, carat_for_cut, target_transform]
  pairs: [[carat, dimensions], [color, clarity], [depth, table]]

# Illustrative costs of grading one stone, not real prices. One scan gives all three dimensions.
costs: {carat: 1, dimensions: 4, depth: 2, table: 2, cut: 6, color: 8, clarity: 12}
simplify: true

output: results
