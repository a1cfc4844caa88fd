import json

import trtlab
from trtlab.views.numbers import size


def test_an_answer_s_link_picks_the_shape_that_has_its_figure(lab):
    study = trtlab.sample_study("encoder")
    lab.open(study)
    payload = json.loads(lab._results.measured)
    answers = {answer["name"]: answer for answer in payload["answers"]}
    shapes = payload["measured"]["shapes"]

    assert shapes[answers["time"]["measurement"]]["label"] in answers["time"]["details"]
    account = shapes[answers["memory"]["measurement"]]["account"]
    assert size(account["contexts"]["first"]) == answers["memory"]["value"]
    assert answers["change"]["measurement"] is None
    assert "latency.throttled" in study.notices[0] and "latency.throttled" not in payload["notices"][0]
