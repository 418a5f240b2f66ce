"""The Spark example of `docs/store.md` on a real local Spark: `make test-spark`."""

import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import polars as pl
from pyspark.sql import SparkSession

from loupe_core import open_store
from tests.support.browser import eventually, serve
from tests.support.records import START, llm, run, write
from tests.support.storage import files_on_disk, live_files

PAGE = (Path(__file__).parents[2] / "docs" / "store.md").read_text(encoding="utf-8")
EXAMPLE = re.search(r"(?s)```python\n(# Spark.*?)```", PAGE)[1]


def test_spark_gives_loupes_totals_beside_a_running_writer(demo_store, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    store, late = shutil.copytree(demo_store, tmp_path / "store"), run("late", llm(), llm(1, 2), at=START)
    log = write(tmp_path / "traces" / "late.jsonl", late[:3])
    options = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1", "spark.sql.shuffle.partitions": "2"}
    with SparkSession.builder.master("local[2]").config(map=options).getOrCreate() as spark:
        with serve(log.parent, "--store", store):
            eventually(lambda: open_store(store).runs("agent=bot").collect().height)
            write(log, late)
            eventually(lambda: open_store(store).runs("agent=bot,outcome=ok").collect().height)
            assert files_on_disk(store, "steps") > live_files(store, "steps")  # A glob would count a step twice.
            names = {"spark": spark, "subprocess": subprocess, "STORE": str(store)}
            exec(EXAMPLE, names)
            theirs = {tuple(row) for row in names["tokens"].collect()}
        every_row = [len(spark.read.parquet(str(store / table)).collect()) for table in ("runs", "steps")]
    assert every_row == [rows.collect().height for rows in (open_store(store).runs(), open_store(store).steps())]
    calls = open_store(store).steps().filter("counted", kind="llm")
    ours = calls.group_by(pl.col("run_started_at").dt.date(), "model").agg(pl.col("input_tokens").sum())
    assert {(day, model, tokens or 0) for day, model, tokens in theirs} == set(ours.collect().rows())
