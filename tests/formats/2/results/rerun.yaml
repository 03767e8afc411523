# Runs this study again, into the folder 'rerun' beside this file.
data: {"path": "../table.csv", "missing": [], "categorical": [], "skip_rows": 0, "header": true}
target: ["y"]
task: "auto"
ignore: []
model: {"stages": [], "estimator": {"preset": "ridge", "params": {"alpha": 3}}}
fit_params: {}
split: {"folds": 3, "repeats": 1, "gap": 0}
seed: 0
metric: ["rms", "mae"]
tolerance: "10%"
recalibrate: "auto"
familywise: false
ablate: {"features": true, "groups": {}, "stages": true, "redundancy": true, "replace": {}, "settings": {"tuning": {"alpha": "default"}}, "shares": true, "pairs": [["u0", "n0"]], "ladder": true, "sources": "site", "sizes": [0.5]}
costs: {}
simplify: true
compress: true
segments: []
protected: ["site"]
require: {"needed": ["u0"], "not_needed": ["n0"]}
shortcuts: true
threads: 1
cluster: {"batch_minutes": 10.0, "gpus": 0}
output: "rerun"
home: ".."
