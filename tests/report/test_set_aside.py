import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.support import make_synthetic_table
from textcls_spark.cli import main

FOOTER = "about us contact terms of use privacy policy all rights reserved"
RUSSIAN = ["правительство", "объявило", "о", "новой", "пенсионной", "реформе"]


def test_train_prints_and_reports_text_set_aside(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pages = [f"{text}\n{FOOTER}" for text in make_synthetic_table(300, seed=1)["text"].to_pylist()]
    russian = [" ".join(np.roll(RUSSIAN[::step], 2)) for step in (1, -1)]
    pq.write_table(make_synthetic_table(30), "labeled.parquet")
    pq.write_table(pa.table({"text": [*pages, pages[0], *russian]}), "pool.parquet")
    inputs = "--labeled labeled.parquet --unlabeled pool.parquet"
    assert main(f"train {inputs} --model model --report report.html".split()) == 0

    output = capsys.readouterr().out
    assert "Classes: c0, c1, c2\n" in output
    assert "Repeated unlabeled rows, counted once: duplicates 1" in output
    assert "Boilerplate, skipped: in 99" in output
    assert "by reason: script 2." in output
    page = (tmp_path / "report.html").read_text("utf-8")
    assert russian[0] in page
    assert f">{FOOTER}<" in page
