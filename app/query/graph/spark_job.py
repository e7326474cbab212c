"""PageRank on Spark, over the tables that `longline publish` keeps. It needs nothing of Longline.

    spark-submit pagerank.py TABLES SCORES
    longline ranks load SCORES

Both are folders, or URLs that Spark can reach, such as s3a://bucket/tables. SCORES must not exist yet.
"""

import argparse
import json

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

DAMPING = 0.85
TOLERANCE = 1e-8  # of a round's changes, summed


def read_tables(spark: SparkSession, tables: str) -> list[DataFrame]:
    """The documents, links and aliases of one round."""
    current = json.loads(spark.read.text(f"{tables}/current.json", wholetext=True).collect()[0][0])
    return [
        spark.read.parquet(*(f"{tables}/{file}" for file in current[name]))
        for name in ("documents", "links", "aliases")
    ]


def link_ends(nodes: DataFrame, aliases: DataFrame) -> DataFrame:
    """The document at which each URL ends. A walk back from the documents never enters a loop of aliases."""
    ends = step = nodes.selectExpr("url_id AS target_id", "node AS target")
    while True:
        step = aliases.join(step, "target_id").selectExpr("url_id AS target_id", "target").localCheckpoint()
        if step.isEmpty():
            return ends
        ends = ends.union(step)


def pagerank(documents: DataFrame, links: DataFrame, aliases: DataFrame) -> DataFrame:
    # Checkpoints fix the numbers, keep each round's plan short, and let the next round of the tables delete its files.
    nodes = documents.select("url_id", sql.monotonically_increasing_id().alias("node")).localCheckpoint()
    size = max(nodes.count(), 1)
    targets = (
        links.where("NOT nofollow")
        .join(nodes.selectExpr("url_id AS source_id", "node"), "source_id")
        .join(link_ends(nodes, aliases), "target_id")
        .where("node <> target")
        .groupBy("node")
        .agg(sql.collect_set("target").alias("targets"))
        .localCheckpoint()
    )
    linking = targets.select("node", sql.lit(True).alias("has_links"))
    scores = nodes.join(linking, "node", "left").select("node", "has_links", sql.lit(1 / size).alias("score"))
    scores = scores.withColumn("change", sql.lit(2.0))
    while True:
        change, carried = scores.selectExpr("sum(change)", "sum(if(has_links, score, 0))").collect()[0]
        if (change or 0) <= TOLERANCE:
            return nodes.join(scores, "node").selectExpr("url_id", "score AS pagerank")
        gains = (
            targets.join(scores, "node")
            .selectExpr("explode(targets) AS node", f"{DAMPING}D * score / size(targets) AS share")
            .groupBy("node")
            .agg(sql.sum("share").alias("gain"))
        )
        # What no link carries is spread evenly: the jumps, and all of the pages without links.
        score = sql.coalesce("gain", sql.lit(0.0)) + (1 - DAMPING * carried) / size
        scores = (
            scores.join(gains, "node", "left")
            .select("node", "has_links", score.alias("score"), sql.abs(score - sql.col("score")).alias("change"))
            .localCheckpoint(eager=False)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables")
    parser.add_argument("scores")
    options = parser.parse_args()
    spark = SparkSession.builder.appName("Longline PageRank").getOrCreate()
    pagerank(*read_tables(spark, options.tables.rstrip("/"))).write.parquet(options.scores)


if __name__ == "__main__":
    main()
