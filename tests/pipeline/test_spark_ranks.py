"""The Spark job, as the manual runs it."""

import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
from outside.programs import OPENSEARCH, programs_of
from pipeline.rig import longline, page

from longline.testweb import Reply

pytestmark = pytest.mark.outside

SPARK = {
    "driver.host": "127.0.0.1",
    "log.level": "WARN",
    "ui.enabled": "false",
    "sql.shuffle.partitions": 2,
    "sql.autoBroadcastJoinThreshold": -1,
    "sql.adaptive.enabled": "false",
    "sql.codegen.wholeStage": "false",  # compiling each round takes longer than running it
    "driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
}


def spark_submit(*arguments, cwd):
    environment = os.environ | {
        "JAVA_HOME": str(programs_of(OPENSEARCH).parent / "lib/jvm"),
        "PYSPARK_PYTHON": sys.executable,
        "PYSPARK_DRIVER_PYTHON": sys.executable,
        "SPARK_LOCAL_IP": "127.0.0.1",
    }
    options = [f"--conf=spark.{name}={value}" for name, value in SPARK.items()]
    command = [Path(sys.executable).with_name("spark-submit"), "--master", "local[2]", *options, *arguments]
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]


@pytest.mark.timeout(900)
def test_spark_gives_the_corpus_its_own_scores(crawl, own_crawler, site, tmp_path):
    rng, targets = random.Random(1), ["/", *(f"/p{number}" for number in range(20))]
    odd = ["/older", "/old", "/copy", "/loop", "/missing", "/shy", "/end"]
    for target in targets[1:]:
        site.route(target, page(*rng.sample(targets, 10), *rng.sample(odd, 3)))
    site.route("/", page(*targets, *odd))
    site.route("/p0", same := page("/p1", "/p2", "/copy"))
    site.route("/copy", same)
    for source, target in {"/older": "/old", "/old": "/copy", "/loop": "/round", "/round": "/loop"}.items():
        site.route(source, Reply.redirect(target, 301))
    site.route("/shy", page("/p3", head='<meta name="robots" content="nofollow">'))
    site.route("/end", page())
    crawl(site.url(), using=(crawler := own_crawler()))
    computed = {one.url: one.pagerank for one in crawler.documents()}
    assert len(set(computed.values())) > 15

    crawler.publish(tmp_path / "tables")
    (tmp_path / "pagerank.py").write_text(longline("ranks", "job").stdout)
    spark_submit("pagerank.py", "tables", "scores", cwd=tmp_path)
    assert not list(tmp_path.glob("scores-work*"))
    loaded = longline("ranks", "load", tmp_path / "scores", "--data", tmp_path / "data")
    assert loaded.stdout == f"Loaded the ranks of {len(computed)} documents\n", loaded.stderr
    assert {one.url: one.pagerank for one in crawler.documents()} == pytest.approx(computed, rel=1e-6)
