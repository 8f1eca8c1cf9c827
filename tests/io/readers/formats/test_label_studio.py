import json

import pytest

from textcls_spark.errors import InputError


def make_annotation(was_cancelled=False, **choices):
    results = [{"from_name": name, "value": {"choices": tags}} for name, tags in choices.items()]
    return {"result": results, "was_cancelled": was_cancelled}


def make_task(task_id, *annotations, **data):
    return {"id": task_id, "data": {"text": "t", **data}, "annotations": annotations}


def test_each_distinct_annotation_is_a_row(read_rows, write_file):
    first, second = make_annotation(topic=["a"]), make_annotation(topic=["b"])
    tasks = [
        make_task(1, first, first, id="doc-9", label="", selection="random"),
        make_task(2, first, second),
        make_task(3, make_annotation(True, topic=["a"])) | {"predictions": [first]},
        make_task(4, {"result": [{"value": {"start": 0, "end": 1, "labels": ["PER"]}}]}),
    ]
    path = write_file("a.json", json.dumps(tasks))
    assert read_rows(path, columns="id label _selection rejected") == [
        ("doc-9", "a", "random", None),
        ("2", "a", None, None),
        ("2", "b", None, None),
        ("3", None, None, None),
        ("a.json:4", None, None, "the annotation is not a choice"),
    ]
    assert read_rows(path, "unlabeled", "text", text_column="data.text") == [("t",)] * 4


def test_several_controls_require_label_column(read_rows, write_file):
    task = make_task(1, make_annotation(topic=["a"], mood=["b"]))
    path = write_file("a.json", json.dumps([task]))
    with pytest.raises(InputError, match=r"\['mood', 'topic'\].*--label-column"):
        read_rows(path)
    assert read_rows(path, label_column="mood") == [("1", "t", "b")]
