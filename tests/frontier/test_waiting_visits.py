"""How the dispatcher finds the visits whose messages wait in a queue, on a real Redis."""

import uuid

import pytest
from kombu.utils.json import dumps

from longline.core.queue_names import PROCESS_QUEUES, RENDER_QUEUE, Ticket
from longline.pipeline.frontier.leasing import Lease
from longline.runtime.celery_config import GuestCelery, celery_config, direct_queue
from longline.runtime.sender import Sender
from longline.runtime.servers import Servers
from longline.state.settings.sources import Layers

PARSE, DEDUP, STORE = PROCESS_QUEUES
FETCH = "longline.fetch.worker"


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with Servers(Layers({"data": str(tmp_path_factory.mktemp("waiting"))}), create=True) as servers:
        yield servers


@pytest.fixture
def sender(servers):
    servers.redis.flushall()
    sender = Sender(servers)
    yield sender
    sender.close()


@pytest.fixture
def celery(servers):
    """An app with the workers' configuration."""
    with GuestCelery() as app:
        app.conf.update(celery_config(servers.redis_url, servers.prefix))
        yield app


def new_ticket(**fields):
    return Ticket(host="a.test", pages=1, visit=uuid.uuid4().hex) | fields


def take(celery, queue, then):
    with celery.connection_for_read() as connection:
        message = direct_queue(queue)(connection).get(accept=["json"])
        then(message)
        return message


def run_stage(celery, queue, *results):
    """Takes a message and sends its chain's next task with each result, as a worker does."""
    message = take(celery, queue, lambda message: message.ack())
    *rest, following = message.decode()[2]["chain"]
    for result in results:
        celery.signature(following).apply_async([result], chain=rest, root_id=message.headers["root_id"])


def waiting(sender):
    found = {queue: sender.waiting_visits([queue]) for queue in (*PROCESS_QUEUES, RENDER_QUEUE)}
    assert sender.waiting_visits(list(found)) == set().union(*found.values())
    return {queue: tokens for queue, tokens in found.items() if tokens}


def test_a_visit_is_found_at_each_stage_of_its_chain_until_a_worker_takes_it(sender, celery):
    ticket = new_ticket()
    sender.fetch([(FETCH, [Lease(ticket["visit"], "a.test", 1, False, None)])])
    assert waiting(sender) == {}
    for queue, following in [(FETCH, PARSE), (PARSE, DEDUP), (DEDUP, STORE)]:
        run_stage(celery, queue, ticket)
        assert waiting(sender) == {following: {ticket["visit"]}}
    take(celery, STORE, lambda message: message.ack())
    assert waiting(sender) == {}


def test_visits_that_were_fetched_together_are_found_by_their_own_tickets(sender, celery):
    first, alone, coalesced = new_ticket(), new_ticket(), new_ticket(hosts=2)
    leases = [Lease(ticket["visit"], "a.test", 1, False, None) for ticket in (first, alone, coalesced)]
    sender.fetch([(FETCH, leases)])
    run_stage(celery, FETCH, alone, coalesced)  # the first, whose token is the chain's root id, was lost
    assert waiting(sender) == {PARSE: {alone["visit"], coalesced["visit"]}}


def test_a_visit_is_found_in_the_render_queue_and_after_it(sender, celery):
    ticket = new_ticket()
    sender.render(ticket)
    assert waiting(sender) == {RENDER_QUEUE: {ticket["visit"]}}
    run_stage(celery, RENDER_QUEUE, ticket)
    assert waiting(sender) == {DEDUP: {ticket["visit"]}}


def test_a_message_that_a_worker_puts_back_is_found_again(sender, celery):
    ticket = new_ticket()
    celery.send_task(PARSE, [ticket])
    take(celery, PARSE, lambda message: message.requeue())
    assert waiting(sender) == {PARSE: {ticket["visit"]}}


def test_other_messages_are_passed_over_even_if_they_name_a_visit(servers, sender, celery):
    ticket = new_ticket()
    celery.send_task("longline.refill")
    celery.send_task("other", ["text"], {"about": new_ticket()})
    celery.send_task(PARSE, [ticket])
    servers.redis.lpush(servers.prefix + PARSE, b"", b"not JSON", b'{"body": "\xff"}', dumps({"body": None}))
    assert servers.redis.llen(servers.prefix + PARSE) == 7
    assert waiting(sender) == {PARSE: {ticket["visit"]}}
