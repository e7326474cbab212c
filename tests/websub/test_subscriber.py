import socket
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from pipeline.rig import running, verdict, wait_until
from sqlalchemy import text
from websub.conftest import free_port
from websub.hub import atom, call

from longline.core.errors import LonglineError
from longline.core.settings.model import Settings
from longline.pipeline.frontier.user_feeds import remove_feed
from longline.runtime.endpoint import endpoint_socket
from longline.testweb import Reply


def subscribed(world, name):
    feed = world[name]
    wait_until(lambda: feed.hub.verified)
    wait_until(lambda: not world.sql("SELECT FROM listings WHERE url = :url AND state = 'queued'", url=feed.url))
    return feed


def stored(world, url):
    return wait_until(lambda: verdict(world.crawler, url)[0] == "stored")


def polled_slowly(feed):
    """Has the feed polled while it is pushed."""
    assert feed.hub.push(b"") == 202
    return wait_until(lambda: feed.listing().wait == 86_400 and feed.site.targets().count("/feed") == 2)


def test_two_batches_share_one_subscription_to_the_feeds_own_topic(world):
    feed = subscribed(world, "plain")
    assert len(feed.hub.requests) == 1
    assert feed.hub.form["hub.topic"] == feed.site.url("/topic?a=1%262+3")
    assert feed.hub.form["hub.lease_seconds"] == "864000"
    wait_until(lambda: feed.listing().pushed_until == feed.subscriptions()[0].lease_until)
    assert world["once"].hub.requests == []


@pytest.mark.parametrize("method", ["sha1", "sha256", "sha384", "sha512"])
def test_a_signed_entry_is_stored(world, method):
    feed = subscribed(world, "plain")
    url = feed.entry(f"/{method}")
    assert feed.hub.push(atom(url), method, chunked=method == "sha1") == 202
    assert stored(world, url)


def test_a_missing_or_wrong_signature_is_acknowledged_and_ignored(world):
    feed, other = subscribed(world, "plain"), subscribed(world, "pinged")
    body = atom(url := feed.entry("/forged"))
    wrong = [feed.hub.signature(body + b" "), feed.hub.signature(body, "md5"), other.hub.signature(body)]
    for signature in (None, "", "sha256=", "sha256=é", "sha256", *wrong):
        assert feed.hub.post(body, signature) == 202
    assert verdict(world.crawler, url)[0] == "unknown"


def test_entries_obey_each_batchs_rules(world):
    feed = subscribed(world, "plain")
    urls = [feed.entry("/second"), feed.entry("/secret"), world["manual"].entry("/elsewhere")]
    assert feed.hub.push(atom(*urls)) == 202
    query = "SELECT reason FROM members JOIN urls ON id = url_id WHERE url = :url ORDER BY batch_id"
    reasons = [[row.reason for row in world.sql(query, url=url)] for url in urls[:2]]
    assert reasons == [["exclude", None], ["exclude", "exclude"]]
    assert verdict(world.crawler, urls[2]) == ("skipped", "scope")


@pytest.mark.parametrize("chunked", [False, True])
def test_the_size_cap_is_exact(world, chunked):
    feed = subscribed(world, "plain")
    body = atom(url := feed.entry(f"/large{chunked}"))
    assert feed.hub.push(body.ljust(20_001), chunked=chunked) == 413
    assert verdict(world.crawler, url)[0] == "unknown"
    assert feed.hub.push(body.ljust(20_000), chunked=chunked) == 202
    assert verdict(world.crawler, url)[0] != "unknown"


def test_a_chunked_body_is_refused_before_its_end(world):
    head = b"POST /websub/1/x HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"
    with socket.create_connection(("127.0.0.1", world.port), timeout=30) as connection:
        connection.sendall(head + b"fffffff\r\n" + b"x" * 106_000)
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_delivery_that_cannot_be_committed_is_not_acknowledged(world):
    feed = subscribed(world, "plain")
    body = atom(url := feed.entry("/late"))
    blocked = "SELECT pid FROM pg_stat_activity WHERE :pid = ANY(pg_blocking_pids(pid)) AND query LIKE '%url, depth%'"
    with ThreadPoolExecutor() as pool, world.servers.engine.begin() as holder:
        holder.execute(text("SELECT FROM listings WHERE url = :url FOR UPDATE"), {"url": feed.url})
        pid, answer = holder.scalar(text("SELECT pg_backend_pid()")), pool.submit(feed.hub.push, body)
        (waiting,) = wait_until(lambda: world.sql(blocked, pid=pid))
        world.sql("SELECT pg_cancel_backend(:pid)", pid=waiting.pid)
        assert answer.result() == 503
    assert verdict(world.crawler, url)[0] == "unknown"
    assert feed.hub.push(body) == 202
    assert stored(world, url)


def test_only_what_was_asked_for_is_verified_and_only_once(world):
    feed, hub = world["manual"], world["manual"].hub
    wait_until(lambda: hub.requests)
    guessed = hub.form | {"hub.callback": hub.form["hub.callback"][:-1] + "é"}
    refused = [hub.ask(guessed), hub.ask(topic=feed.url), hub.ask(mode="unsubscribe"), hub.ask(mode=None)]
    refused += [hub.ask(mode="denied", topic=feed.url)]
    assert [answer.status_code for answer in refused] == [404] * 5
    malformed = [hub.ask(challenge=None), hub.ask(challenge="c" * 5000), hub.ask(lease_seconds="nan")]
    assert [answer.status_code for answer in malformed] == [400] * 3
    assert hub.ask(method="HEAD").status_code == 405
    assert feed.listing().pushed_until is None

    stripped = hub.form | {"hub.callback": hub.form["hub.callback"].replace("/hooks", "")}
    answer = hub.ask(stripped, challenge="<b>é & +</b>", lease_seconds="9" * 400)
    assert (answer.status_code, answer.text) == (200, "<b>é & +</b>")
    assert answer.headers["Content-Type"] == "text/plain; charset=utf-8"
    assert answer.headers["X-Content-Type-Options"] == "nosniff"
    assert feed.listing().pushed_until is not None
    assert hub.ask().status_code == 404


def test_a_ping_during_a_poll_brings_another(world):
    feed = subscribed(world, "pinged")
    feed.site.route("/feed", Reply(atom(hub=feed.hub.url, topic=feed.hub.form["hub.topic"]), delay=0.5))
    assert feed.hub.push(atom()) == 202
    wait_until(lambda: feed.site.targets().count("/feed") == 2)
    feed.publish(url := feed.entry("/news"))
    assert feed.hub.push(b"{ no feed") == 202
    assert stored(world, url)


def test_a_denial_brings_back_the_normal_pace(world):
    feed = subscribed(world, "denied")
    polled_slowly(feed)
    reason = f"no\0\x1b {feed.hub.form['hub.callback']} {feed.hub.form['hub.secret']}"
    assert feed.hub.ask(mode="denied", reason=reason).status_code == 200
    assert feed.trouble().startswith("denied: no\ufffd\ufffd http")
    wait_until(lambda: feed.listing().pushed_until is None)
    assert feed.listing().wait == pytest.approx(feed.listing().seconds)


def test_it_unsubscribes_from_what_is_no_longer_read(world):
    removed, cancelled, moving = (subscribed(world, name) for name in ("removed", "cancelled", "moving"))
    world.crawler.batch("cancelled0").cancel()
    with world.servers.engine.begin() as connection:
        remove_feed(connection, removed.url)
    wait_until(lambda: removed.hub.modes() == ["subscribe", "unsubscribe"])
    assert removed.subscriptions() == []
    assert removed.hub.push(atom(removed.entry("/after"))) == 410
    assert [row.mode for row in cancelled.subscriptions()] == ["subscribe"]

    world.crawler.batch("cancelled1").cancel()
    moving.publish(hub=(new := world.hub()))
    moving.hub.push(b"")
    wait_until(lambda: cancelled.hub.modes() == moving.hub.modes() == ["subscribe", "unsubscribe"] and new.verified)
    assert new.form["hub.callback"] != moving.hub.form["hub.callback"]


def test_a_lapsed_lease_brings_back_the_normal_pace(world):
    feed = subscribed(world, "lapsing")
    polled_slowly(feed)
    feed.hub.verifies = None
    wait_until(lambda: feed.listing().pushed_until is None)
    assert feed.listing().wait == pytest.approx(feed.listing().seconds)
    assert feed.listing().seconds < 86_400


def test_a_lease_of_seconds_is_renewed_under_the_same_callback_and_secret(world):
    hub = world["brief"].hub
    wait_until(lambda: len(hub.verified) >= 3)
    assert all(form == hub.form for _, _, form in hub.requests)
    (row,) = world["brief"].subscriptions()
    assert row.pending or (row.lease_until - row.due_at).total_seconds() == 1.5


def test_a_failed_request_is_tried_again_when_the_hub_says(world):
    (first, *_), (second, *_) = subscribed(world, "flaky").hub.requests
    assert second - first >= 3


def test_requests_keep_the_hosts_gap(world):
    hub = world["shared0"].hub
    wait_until(lambda: len(hub.verified) == 4)
    assert min(later[0] - earlier[0] for earlier, later in pairwise(hub.requests)) >= 0.2
    assert len({form["hub.secret"] for _, _, form in hub.requests}) == 4


def test_a_site_that_is_its_own_hub_shares_its_turns_and_its_gap(world):
    feed = subscribed(world, "own")
    urls = [feed.entry(f"/{number}") for number in range(3)]
    assert feed.hub.push(atom(*urls)) == 202
    assert all(stored(world, url) for url in urls)
    starts = sorted([entry.started for entry in feed.site.log] + [request[0] for request in feed.hub.requests])
    assert min(later - earlier for earlier, later in pairwise(starts)) >= 0.2


def test_only_a_permanent_redirect_is_remembered(world):
    wait_until(lambda: len(world["target307"].verified) >= 2 and len(world["target308"].verified) >= 2)
    assert len(world["redirect307"].hub.requests) >= 2
    assert len(world["redirect308"].hub.requests) == 1


@pytest.mark.parametrize(
    ("name", "words", "requests"),
    [("guarded", "address", 0), ("blocked", "block", 0), ("looping", "10 redirects", 11), ("downgraded", "HTTPS", 1)],
)
def test_a_hub_that_must_not_be_followed_is_not(world, name, words, requests):
    assert words in wait_until(world[name].trouble)
    assert len(world[name].hub.requests) == requests
    assert world[name].listing().pushed_until is None
    assert world["unsafe"].requests == []


def test_serve_runs_alone_and_says_when_its_port_is_taken(world):
    feed, port = subscribed(world, "plain"), free_port()
    with running("serve", "--data", world.data, "--port", port) as alone:
        assert alone.stdout.readline().startswith(f"Serving at http://127.0.0.1:{port}")
        body = atom(url := feed.entry("/alone"))
        callback = feed.hub.form["hub.callback"].replace(f":{world.port}/", f":{port}/")
        assert call("POST", callback, data=body, headers={"X-Hub-Signature": feed.hub.signature(body)}).ok
        assert stored(world, url)
        with pytest.raises(LonglineError, match="in use; set serve_address or serve_port"):
            endpoint_socket(Settings(serve_port=port))
    assert alone.returncode == 0


def test_no_secret_or_callback_reaches_a_log(world):
    subscribed(world, "plain").hub.post(b"", None)
    logs = "".join(path.read_text() for path in world.data.rglob("*.log"))
    assert "its signature is missing or wrong" in logs
    assert "Traceback" not in logs
    forms = [form for hub in world.hubs for _, _, form in hub.requests if "hub.secret" in form]
    assert not [form for form in forms if form["hub.secret"] in logs or form["hub.callback"][-32:] in logs]


def test_without_a_callback_url_feeds_are_polled_and_no_hub_is_asked(world):
    subscribed(world, "plain")
    for hub in world.hubs:
        hub.verifies = None  # the endpoint is about to close
    world.configure(callback_url="")
    wait_until(lambda: not world.sql("SELECT FROM subscriptions WHERE lease_until IS NOT NULL"))
    wait_until(lambda: world["plain"].listing().pushed_until is None)
    time.sleep(1.2)  # a beat
    assert len(world["plain"].hub.requests) == 1
