# Runs this study again, into the folder 'rerun' beside this file.
seed: 0
tolerance: "auto"
familywise: false
ablate: {"features": false, "groups": {}, "stages": false, "redundancy": true, "replace": {}, "settings": {"boost": {"boost": 0}}, "shares": false, "pairs": false, "ladder": false, "sizes": false}
costs: {}
simplify: false
require: {"needed": [], "not_needed": []}
shortcuts: true
threads: 1
experiment: {"function": "../train.py:train", "params": {"boost": 1}, "seeds": 3, "metric": ["accuracy"], "higher_is_better": true, "across": {"size": [1, 2]}, "watch": []}
cluster: {"batch_minutes": 10.0, "gpus": 0}
output: "rerun"
home: ".."
