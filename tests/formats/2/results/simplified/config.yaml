# Audits the simplified model. Its parts were chosen on these rows, so its error here
# is flattering: summary.json beside this file has the confirmed figure.
data: {"path": "../../table.csv", "header": true}
target: ["y"]
split: {"folds": 3, "repeats": 1}
metric: ["rms", "mae"]
tolerance: "10%"
features: ["u0"]
model: "model.joblib"
