"""One model for many threads, and many models in one process."""

import gc
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

from llp_lightning import TextClassifier
from llp_lightning.inference.predictor import Predictor


def test_each_thread_gets_its_own_answer(model, reviews):
    texts = [row["text"] for row in reviews]
    expected = model.predict_proba(texts)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as pool:
            found = list(pool.map(lambda text: model.predict_proba([text])[0], texts))
    finally:
        sys.setswitchinterval(interval)
    assert found == [pytest.approx(row, abs=1e-4) for row in expected]
    assert pickle.loads(pickle.dumps(TextClassifier.load("model"))).predict(texts[:1]) == model.predict(texts[:1])


def test_a_process_keeps_only_the_last_models_that_labellers_opened(model):
    def open_predictors():
        gc.collect()
        return sum(Predictor in type(thing).__mro__ for thing in gc.get_objects())

    rows = pa.table({"text": ["a great film"]})
    labellers = []
    for number in range(6):
        model.save(f"model{number}")
        labellers.append(model.labeller())
    before = open_predictors()
    assert [label(rows)["predicted_label"][0].as_py() for label in [*labellers, labellers[0]]] == ["fresh"] * 7
    assert open_predictors() <= before + 2
