"""A small DNS server on loopback, so that no test asks a real one."""

import socket
import threading

import dns.exception
import dns.message
import dns.rcode
import dns.rdatatype
import dns.rrset


class DnsServer:
    """Answers for the names that it was given, and NXDOMAIN for all others.

    `queries` lists what it was asked, as (name, type): one lookup is an "A" and then an "AAAA" query.
    """

    def __init__(self):
        self.queries = []
        self._records = {}
        self._aliases = {}
        self._failing = set()
        self._ignored = set()
        self._stopping = False
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 0))
        self.nameserver = f"127.0.0.1:{self._socket.getsockname()[1]}"
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def add(self, name, *addresses, ttl=60):
        """Give the name these addresses, besides those that it has."""
        self._records.setdefault(name, []).extend((address, ttl) for address in addresses)

    def alias(self, name, target, ttl=60):
        self._aliases[name] = target, ttl

    def fail(self, name):
        """Answer SERVFAIL for the name."""
        self._failing.add(name)

    def ignore(self, name, types=("A", "AAAA")):
        """Never answer for the name."""
        self._ignored.update((name, record_type) for record_type in types)

    def remove(self, name):
        """Forget all that was said about the name."""
        self._records.pop(name, None)
        self._aliases.pop(name, None)
        self._failing.discard(name)
        self._ignored -= {(name, "A"), (name, "AAAA")}

    def lookups(self, name):
        return self.queries.count((name, "A"))

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._stopping = True
        self._socket.sendto(b"wake", self._socket.getsockname())
        self._thread.join()
        self._socket.close()

    def _serve(self):
        while not self._stopping:
            packet, peer = self._socket.recvfrom(4096)
            try:
                reply = self._reply(dns.message.from_wire(packet))
            except dns.exception.DNSException:
                continue
            if reply is not None:
                self._socket.sendto(reply.to_wire(), peer)

    def _reply(self, query):
        question = query.question[0]
        name, record_type = question.name.to_text(omit_final_dot=True).lower(), dns.rdatatype.to_text(question.rdtype)
        self.queries.append((name, record_type))
        if (name, record_type) in self._ignored:
            return None
        reply = dns.message.make_response(query, recursion_available=True)
        if name in self._aliases:
            target, ttl = self._aliases[name]
            reply.answer.append(dns.rrset.from_text(name + ".", ttl, "IN", "CNAME", target + "."))
            name = target
        if name in self._failing:
            reply.set_rcode(dns.rcode.SERVFAIL)
        elif name not in self._records:
            reply.set_rcode(dns.rcode.NXDOMAIN)
        else:
            for address, ttl in self._records[name]:
                if record_type == ("AAAA" if ":" in address else "A"):
                    reply.answer.append(dns.rrset.from_text(name + ".", ttl, "IN", record_type, address))
        return reply
