"""Indexes made-up documents and searches them, beside the first release and its index in PostgreSQL.

Each version runs in a process of its own, on its own servers and the same documents, and they take turns query by
query. CPU time is that of the process and its PostgreSQL together. With --alone there is no release, and the index is
built anew at a tenth of the size first, to show whether memory grows.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from search_corpus import CHARACTERS, WORDS

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from release.installations import PRESENT, RELEASES, Installation, install

RUNS = 15

# It runs on either version, with that version's maker of documents, and answers each line with a line.
_WORKER = """
import importlib, json, sys, time
from pathlib import Path
from sqlalchemy import text
from longline import Crawler

benchmarks, module, folder, size, words = sys.argv[1:]
sys.path.insert(0, benchmarks)
made = importlib.import_module(module)

def sql(statement):
    with servers.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        result = connection.execute(text(statement))
        return int(result.scalar()) if result.returns_rows else None

def add(count):
    for start in range(0, count, 1000):
        corpus.add(min(1000, count - start))
    return corpus.text_bytes, corpus.sentence

def search(query, options):
    began = time.perf_counter()
    hits = crawler.search(query, **options)
    return time.perf_counter() - began, len(hits)

with Crawler(folder) as crawler:
    servers = crawler._open(create=True)
    if not sql("SELECT count(*) FROM batches"):
        sql(made._ADD_BATCHES.text)
    corpus = made.Corpus(servers.engine, Path(folder, "warc"), int(size), int(words))
    rebuild = lambda: crawler.rebuild_search_index()
    purge = lambda: crawler.purge(next(crawler.documents()).url).urls
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(globals()[name](*arguments)), flush=True)
"""
_TABLES = "SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relname LIKE 'search%' AND relkind = 'r'"


class Cost(NamedTuple):
    seconds: float
    cpu: float
    memory: int  # the most that the process gained, less mapped files, which the system takes back at will


class Version(ExitStack):
    def __init__(self, name: str, installation: Installation, folder: Path, size: int, words: int) -> None:
        super().__init__()
        self.name, self.data = name, folder / name
        module = "search_corpus" if installation is PRESENT else "search"
        arguments = ("-c", _WORKER, installation.source / "benchmarks", module, self.data, size, words)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._worker = self.enter_context(installation.start(*arguments, cwd=folder, **pipes))
        self._postgres = psutil.Process(self.ask("sql", "SELECT pg_backend_pid()")).parent()
        self._process = psutil.Process(self._worker.pid)
        self._idle_memory = self._memory()

    def ask(self, *call: Any) -> Any:
        print(json.dumps(call), file=self._worker.stdin, flush=True)
        return json.loads(self._worker.stdout.readline())

    def cpu(self) -> float:
        total = sum(self._process.cpu_times()[:2]) + sum(self._postgres.cpu_times()[:4])
        for child in self._postgres.children():
            with suppress(psutil.NoSuchProcess):
                total += sum(child.cpu_times()[:2])
        return total

    def cost(self, *call: Any) -> Cost:
        began, cpu, most = time.perf_counter(), self.cpu(), 0
        with ThreadPoolExecutor(1) as pool:
            answer = pool.submit(self.ask, *call)
            while wait([answer], 0.05).not_done:
                most = max(most, self._memory())
        answer.result()
        return Cost(time.perf_counter() - began, self.cpu() - cpu, most - self._idle_memory)

    def index_bytes(self) -> int:
        return self.ask("sql", _TABLES) + sum(file.stat().st_size for file in (self.data / "search").rglob("*.*"))

    def _memory(self) -> int:
        memory = self._process.memory_info()
        return memory.rss - getattr(memory, "shared", 0)


def queries(sentence: str) -> list[tuple[str, str, dict[str, Any]]]:
    a, b, c, d = WORDS[:4]
    return [
        ("a rare word", WORDS[50_000], {}),
        ("the commonest word", a, {}),
        ("a common and a rare word", f"{a} {WORDS[5000]}", {}),
        ("the four commonest words", f"{b} {a} {c} {d}", {}),
        ("OR and an exclusion", f"{a} OR {b} -{WORDS[30]}", {}),
        ("a phrase of the two commonest", f'"{b} {a}"', {}),
        ("a phrase of six common words", f'"{b} {a} {c} {b} {a} {d}"', {}),
        ("a sentence as a phrase", f'"{sentence}"', {}),
        ("a sentence as words", sentence, {}),
        ("two common Chinese characters", CHARACTERS[1] + CHARACTERS[0], {}),
        ("the commonest word, largest host", a, {"host": "host0.test"}),
        ("the commonest phrase, a small host", f'"{b} {a}"', {"host": "host300.test"}),
        ("the commonest word, a language", a, {"language": "en"}),
        *((f"the commonest word, {name} batch", a, {"batch": name}) for name in ("large", "middle", "small")),
        ("the commonest word, 100 hits", a, {"limit": 100}),
    ]


def new_queries() -> list[tuple[str, str, dict[str, Any]]]:
    word = WORDS[5000]
    return [
        ("a prefix of four letters", f"{word[:4]}*", {}),
        ("a slip, with fuzzy", f"{word}x", {"fuzzy": True}),
        ("a slip, and its suggestion", f"{word}x", {}),
        ("the commonest word, offset 1,000", WORDS[0], {"offset": 1000}),
    ]


def index(version: Version, documents: int, text_bytes: int, *call: Any) -> tuple[Cost, int]:
    version.ask("sql", "VACUUM ANALYZE")
    cost, size = version.cost(*call), version.index_bytes()
    print(
        f"{version.name}: {documents:,} documents, {text_bytes / 1e6:,.0f} MB of text;",
        f"{documents / cost.seconds:,.0f} a second, {documents / cost.cpu:,.0f} a CPU second;",
        f"{size / 1e6:,.0f} MB of index; {cost.memory / 1e6:,.0f} MB of memory; load {psutil.getloadavg()[0]:.1f}",
        flush=True,
    )
    version.ask("sql", "VACUUM ANALYZE")
    return cost, size


def compare(versions: list[Version], name: str, query: str, options: dict[str, Any]) -> None:
    hits = [version.ask("search", query, options)[1] for version in versions]
    before = [version.cpu() for version in versions]
    rounds = [[version.ask("search", query, options)[0] for version in versions] for _ in range(RUNS)]
    walls = [statistics.median(times) for times in zip(*rounds, strict=True)]
    cpus = [(version.cpu() - cpu) / RUNS for version, cpu in zip(versions, before, strict=True)]
    cells = (
        f"{wall * 1000:9.0f}{cpu * 1000:6.0f}{count:5}" for wall, cpu, count in zip(walls, cpus, hits, strict=True)
    )
    print(f"{name:36}{''.join(cells)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("documents", type=int, nargs="?", default=100_000)
    parser.add_argument("--words", type=int, default=600, help="in an average document")
    parser.add_argument("--alone", action="store_true", help="without the release")
    options = parser.parse_args()
    size, first_search = options.documents, ("search", WORDS[0], {})
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        installations = {"present": PRESENT} | ({} if options.alone else {"release": install(RELEASES[0], folder)})
        versions = [stack.enter_context(Version(*each, folder, size, options.words)) for each in installations.items()]
        present = versions[0]
        if options.alone:
            index(present, size // 10, present.ask("add", size // 10)[0], *first_search)
            text_bytes, sentence = present.ask("add", size - size // 10)
            index(present, size, text_bytes, "rebuild")
        else:
            text_bytes, sentence = [version.ask("add", size) for version in versions][-1]
            (new, new_size), (old, old_size) = (index(each, size, text_bytes, *first_search) for each in versions)
            speeds = f"{old.seconds / new.seconds:.1f} times as fast, {old.cpu / new.cpu:.1f} times by CPU time"
            print(f"Indexing is {speeds}, and the index has {new_size / old_size:.3f} of the size")
        print(f"{'ms: median, mean CPU; and hits':36}" + "".join(f"{version.name:>20}" for version in versions))
        for query in queries(sentence):
            compare(versions, *query)
        for query in new_queries():
            compare([present], *query)
        after_ten = [[(each.ask("add", 10), each.ask(*first_search))[1][0] for each in versions] for _ in range(5)]
        cells = (f"{statistics.median(times) * 1000:9.0f}{'':11}" for times in zip(*after_ten, strict=True))
        print(f"{'a search after 10 new documents':36}{''.join(cells)}")
        if not options.alone:
            print("The oldest page is purged in", ", ".join(f"{each.cost('purge').seconds:.1f} s" for each in versions))
        print(f"Load {psutil.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
