"""Keeps the embeddings of a corpus's chunks in pgvector, and searches them by meaning. Run it as often as you like.

pip install huggingface_hub onnxruntime 'tokenizers>=1'
python embed_into_pgvector.py longline-data postgresql://localhost/vectors [QUESTION]
"""

import os
import sys
from urllib.parse import quote

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read as onnxruntime loads, which otherwise reports to its makers

import numpy as np
import onnxruntime
import psycopg2
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, Truncation

from longline import Crawler

MODEL = "Xenova/all-MiniLM-L6-v2"  # English only; 90 MB, downloaded once
MOST_TOKENS, CHUNK_SIZE = 256, 800

model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), providers=["CPUExecutionProvider"])
tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()


def embed(text: str) -> str:
    """The mean of its tokens' vectors, as pgvector writes it."""
    ids = np.array([tokenizer.encode(text, padding=None, truncation=Truncation(MOST_TOKENS)).ids], np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    return str(model.run(None, inputs)[0][0].mean(axis=0).tolist())


data, database_url, *question = sys.argv[1:]
database = psycopg2.connect(database_url, client_encoding="utf8")
sql = database.cursor()
sql.execute("""
    SELECT pg_advisory_lock(hashtext('chunks'));  -- runs take turns
    CREATE EXTENSION IF NOT EXISTS vector;
    CREATE TABLE IF NOT EXISTS chunks (
        id text PRIMARY KEY, document_id text, url text, headings text[], anchor text, text text,
        embedding vector(384));
    CREATE INDEX IF NOT EXISTS chunks_of_document ON chunks (document_id);
    CREATE INDEX IF NOT EXISTS chunks_by_meaning ON chunks USING hnsw (embedding vector_cosine_ops);
    CREATE TABLE IF NOT EXISTS progress AS SELECT text '0' AS cursor;
    SELECT cursor FROM progress
""")
[cursor] = sql.fetchone()
database.commit()

embedded = removed = 0
with Crawler(data) as crawler:
    changes = crawler.changes(since=cursor)
    for change in changes:
        chunks = change.document.chunks(CHUNK_SIZE) if change.document else []
        sql.execute("DELETE FROM chunks WHERE document_id = %s AND id <> ALL(%s)", [change.id, [c.id for c in chunks]])
        removed += sql.rowcount
        for chunk in chunks:
            # The same id means the same headings and text, so its vector stands.
            sql.execute("UPDATE chunks SET url = %s, anchor = %s WHERE id = %s", [chunk.url, chunk.anchor, chunk.id])
            if not sql.rowcount:
                vector = embed(" > ".join(chunk.headings) + "\n" + chunk.text)
                row = (chunk.id, chunk.document_id, chunk.url, chunk.headings, chunk.anchor, chunk.text, vector)
                sql.execute("INSERT INTO chunks VALUES %s", [row])
                embedded += 1
        # A document and the cursor are one transaction, so a run that is interrupted loses nothing.
        sql.execute("UPDATE progress SET cursor = %s", [change.cursor])
        database.commit()
    sql.execute("UPDATE progress SET cursor = %s", [changes.cursor])
    database.commit()
print(f"Chunks embedded: {embedded}, removed: {removed}", file=sys.stderr)

if question:
    sql.execute(
        "SELECT url, anchor, headings FROM chunks ORDER BY embedding <=> %s LIMIT 5", [embed(" ".join(question))]
    )
    for url, anchor, headings in sql:
        print(f"{url}#{quote(anchor)}" if anchor and "#" not in url else url, " > ".join(headings), sep="\t")
