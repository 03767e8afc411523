data: table.csv
target: y
model: linear
split: {folds: 3, repeats: 1}
tolerance: 10%
ablate: {sources: site, sizes: [0.5], ladder: true}
simplify: true
compress: true
