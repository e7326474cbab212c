"""No Docker engine is needed: Compose reads the file, and its commands run here as processes."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from pipeline.rig import fetched, free_port, longline, rows, running, tree, wait_until

from longline.runtime.private_servers.binaries import find_redis
from longline.runtime.private_servers.download_cache import Package, cached_programs

DOCKER = Path(__file__).parents[2] / "docker"
COMPOSE = Package("Docker Compose", "docker-compose 5.*", "docker-compose-5", "docker-compose")
PASSWORDS = {"POSTGRES_PASSWORD": "pg$ pass", "REDIS_PASSWORD": "redispass", "FLOWER_PASSWORD": "flowerpass"}


def configuration(**variables):
    program = cached_programs(COMPOSE, print, threading.Event()) / COMPOSE.program
    command = [program, "--env-file", DOCKER / "env.example", "-f", DOCKER / "compose.yaml", "config", "--format=json"]
    return subprocess.run(command, env=variables, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def services():
    done = configuration(**PASSWORDS)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.replace("$$", "$"))["services"]


@pytest.mark.parametrize("missing", PASSWORDS)
def test_no_password_has_a_default(missing):
    done = configuration(**{name: value for name, value in PASSWORDS.items() if name != missing})
    assert done.returncode != 0 and missing in done.stderr


def test_the_extras_outlast_the_build_that_each_start_makes():
    built = json.loads(configuration(**PASSWORDS, EXTRAS="[s3]").stdout)["services"]["migrate"]["build"]
    assert built["args"] == {"EXTRAS": "[s3]"}


def test_settings_and_credentials_in_the_env_file_reach_longline_s_containers_and_no_others(tmp_path):
    given = {"AWS_ACCESS_KEY_ID": "key", "LONGLINE_S3_URL": "s3://crawl/warc", "LONGLINE_CONTACT": "me"}
    lines = [f"{name}='{value}'\n" for name, value in (PASSWORDS | given).items()]
    (tmp_path / ".env").write_text((DOCKER / "env.example").read_text() + "".join(lines))
    shutil.copy(DOCKER / "compose.yaml", tmp_path)
    program = cached_programs(COMPOSE, print, threading.Event()) / COMPOSE.program
    found = json.loads(subprocess.check_output([program, "config", "--format=json"], cwd=tmp_path, env={}))["services"]
    reached = {name for name, service in found.items() if given.items() <= service["environment"].items()}
    assert reached == found.keys() - {"postgres", "redis"}


def test_opensearch_is_a_profile_that_nothing_waits_for_and_that_is_not_published(services):
    lines = (DOCKER / "env.example").read_text().splitlines()
    asked = dict(line[1:].split("=", 1) for line in lines if line.startswith(("#COMPOSE_PROFILES", "#SEARCH_URL")))
    with_it = json.loads(configuration(**PASSWORDS, **asked).stdout)["services"]
    assert (with_it.keys() - services.keys(), "ports" in with_it["opensearch"]) == ({"opensearch"}, False)
    assert not any("opensearch" in service.get("depends_on", ()) for service in with_it.values())
    assert with_it["process"]["environment"]["LONGLINE_SEARCH_URL"] == "http://opensearch:9200"


def test_only_flower_and_the_endpoint_are_published_and_only_on_loopback(services):
    published = {(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", ())}
    assert published == {("flower", "127.0.0.1"), ("serve", "127.0.0.1")}
    assert [name for name, service in services.items() if "test" not in service["healthcheck"]] == ["migrate"]
    assert "\nUSER 10001\n" in (DOCKER / "Dockerfile").read_text()


def test_the_file_s_own_commands_crawl_a_site_and_pass_their_health_checks(services, by_url, site, tmp_path):
    targets = tree(site, 20)
    ports = {usual: str(free_port()) for usual in ("6379", "5555", "8480")}
    redis = find_redis(print, threading.Event())

    def environment(name):
        """What Docker's network and volumes would give is put on loopback and in a folder."""
        given = services[name]["environment"]
        return given | {
            "LONGLINE_DATABASE_URL": by_url["LONGLINE_DATABASE_URL"],
            "LONGLINE_REDIS_URL": given["LONGLINE_REDIS_URL"].replace("@redis:6379", f"@127.0.0.1:{ports['6379']}"),
            "LONGLINE_HEARTBEAT_FILE": str(tmp_path / name),
            "LONGLINE_DATA": str(tmp_path / "data"),
            "LONGLINE_FLOWER_ADDRESS": "127.0.0.1",
            "LONGLINE_FLOWER_PORT": ports["5555"],
            "LONGLINE_SERVE_ADDRESS": "127.0.0.1",
            "LONGLINE_SERVE_PORT": ports["8480"],
        }

    def is_healthy(name, variables):
        form, *words = services[name]["healthcheck"]["test"]
        for usual, port in ports.items():
            words = [
                word.replace(f":{usual}", f":{port}").replace("-cli", f"-cli -p {ports['6379']}") for word in words
            ]
        path = os.pathsep.join([str(Path(sys.executable).parent), str(redis.parent), os.defpath])
        done = subprocess.run(words, shell=form == "CMD-SHELL", env=variables | {"PATH": path}, capture_output=True)
        return done.returncode == 0

    with contextlib.ExitStack() as stack:
        command = [redis, *services["redis"]["command"][1:], "--bind", "127.0.0.1", "--port", ports["6379"]]
        stack.callback(stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL)).kill)
        wait_until(lambda: is_healthy("redis", services["redis"]["environment"]))
        assert longline(*services["migrate"]["command"], **environment("migrate")).returncode == 0
        lasting = [name for name, service in services.items() if "migrate" in service.get("depends_on", ())]
        assert not is_healthy("fetch", environment("fetch"))
        open_up = {"LONGLINE_ALLOW_NETWORKS": "127.0.0.0/8", "LONGLINE_DELAY": "0"}
        started = [stack.enter_context(running(*services[n]["command"], **environment(n) | open_up)) for n in lasting]
        assert longline("seed", site.url(), **environment("migrate")).returncode == 0
        wait_until(lambda: len(fetched(site)) >= len(targets))
        for name in lasting:
            wait_until(lambda: is_healthy(name, environment(name)))  # noqa: B023
        wait_until(lambda: len(rows("export", **environment("migrate"))) == len(targets))
        for process in started:
            process.terminate()
        for process in started:
            assert all(json.loads(line)["level"] != "error" for line in process.communicate()[1].splitlines())
            assert process.returncode == 0
