"""PageRank on Spark, over the tables that `longline publish` keeps. It needs nothing of Longline.

    spark-submit pagerank.py TABLES SCORES
    longline ranks load SCORES

Both are folders, or URLs that Spark can reach, such as s3a://bucket/tables. SCORES must not exist yet.
"""

import argparse
import json
import uuid
from collections.abc import Callable
from itertools import count

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

DAMPING = 0.85
TOLERANCE = 1e-8  # of a round's changes, summed

# Writes a step to a named folder and reads it back. That keeps each plan short, and a lost executor costs one task.
Keep = Callable[[DataFrame, str], DataFrame]


def read_tables(spark: SparkSession, tables: str) -> dict[str, DataFrame]:
    """Of one round."""
    current = json.loads(spark.read.text(f"{tables}/current.json", wholetext=True).collect()[0][0])
    names = ("documents", "links", "aliases")
    return {name: spark.read.parquet(*(f"{tables}/{file}" for file in current[name])) for name in names}


def link_ends(nodes: DataFrame, aliases: DataFrame, keep: Keep) -> DataFrame:
    """The document at which each URL ends. A walk back from the documents never enters a loop of aliases."""
    ends = step = nodes.selectExpr("url_id AS target_id", "node AS target")
    for hops in count(1):
        step = keep(aliases.join(step, "target_id").selectExpr("url_id AS target_id", "target"), f"hop-{hops}")
        if step.isEmpty():
            break
        ends = ends.union(step)
    return ends


def pagerank(documents: DataFrame, links: DataFrame, aliases: DataFrame, keep: Keep) -> DataFrame:
    nodes = keep(documents.select("url_id", sql.monotonically_increasing_id().alias("node")), "nodes")
    size = max(nodes.count(), 1)
    edges = (
        links.where("NOT nofollow")
        .select("source_id", "target_id")
        .join(nodes.selectExpr("url_id AS source_id", "node"), "source_id")
        .join(link_ends(nodes, aliases, keep), "target_id")
        .where("node <> target")
    )
    targets = keep(edges.groupBy("node").agg(sql.collect_set("target").alias("targets")), "targets")
    scores = nodes.join(targets, "node", "left").selectExpr(
        "node", "targets IS NOT NULL AS has_links", f"1D / {size} AS score", "2D AS change"
    )
    for number in count():
        scores = keep(scores, f"scores-{number % 2}")
        change, linking = scores.selectExpr("sum(change)", "sum(if(has_links, score, 0))").collect()[0]
        if (change or 0) <= TOLERANCE:
            break
        gains = (
            targets.join(scores, "node")
            .selectExpr("explode(targets) AS node", f"{DAMPING}D * score / size(targets) AS share")
            .groupBy("node")
            .agg(sql.sum("share").alias("gain"))
        )
        # What no link carries is spread evenly: the jumps, and all of the pages without links.
        score = sql.coalesce("gain", sql.lit(0.0)) + (1 - DAMPING * linking) / size
        scores = scores.join(gains, "node", "left").select(
            "node", "has_links", score.alias("score"), sql.abs(score - sql.col("score")).alias("change")
        )
    return nodes.join(scores, "node").selectExpr("url_id", "score AS pagerank")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables")
    parser.add_argument("scores")
    options = parser.parse_args()
    work = f"{options.scores.rstrip('/')}-work-{uuid.uuid4().hex[:8]}"

    spark = SparkSession.builder.appName("Longline PageRank").getOrCreate()
    path = spark._jvm.org.apache.hadoop.fs.Path  # PySpark has no calls of its own for files
    files = path(work).getFileSystem(spark._jsc.hadoopConfiguration())
    if files.exists(path(options.scores)):
        parser.error(f"{options.scores} exists: name a new folder")

    def keep(frame: DataFrame, name: str) -> DataFrame:
        frame.write.parquet(f"{work}/{name}", mode="overwrite")
        return spark.read.schema(frame.schema).parquet(f"{work}/{name}")

    try:
        pagerank(**read_tables(spark, options.tables.rstrip("/")), keep=keep).write.parquet(options.scores)
    finally:
        files.delete(path(work), True)


if __name__ == "__main__":
    main()
