"""Values that YAML holds and JSON does not."""

import json
import math
from collections import OrderedDict

from ablative.config.model import EstimatorSpec
from ablative.config.schema import Config


def test_parameters_come_through_the_copy_that_a_run_works_from():
    params = {"C": math.inf, "class_weight": {0: 1, 1: 5}, "inner": {"limits": [-math.inf, "inf"]}}
    config = Config.model_validate(
        {"data": "t.csv", "target": "y", "model": {"preset": "ridge", "params": params}}
    )
    copy = Config.model_validate(json.loads(json.dumps(config.as_json(), allow_nan=False)))
    assert copy.model.estimator.params == params


def test_an_object_given_in_python_keeps_its_type():
    spec = EstimatorSpec(preset="ridge", params={"own": OrderedDict(a=1)})
    assert type(spec.params["own"]) is OrderedDict
