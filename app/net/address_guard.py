"""The address guard: which IP addresses the crawler may connect to, as a defence against SSRF."""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

# Spelled out because `ipaddress.is_global` answers differently from one Python release to the next.
_SPECIAL_IPV4 = tuple(
    IPv4Network(network)
    for network in (
        "0.0.0.0/8",  # "this network", which reaches this host
        "10.0.0.0/8",
        "100.64.0.0/10",  # carrier-grade NAT
        "127.0.0.0/8",
        "168.63.129.16/32",  # in public space, but Azure's own services to each of its machines
        "169.254.0.0/16",  # link-local
        "172.16.0.0/12",
        "192.0.0.0/24",  # protocol assignments
        "192.0.2.0/24",  # documentation
        "192.88.99.0/24",  # 6to4 relays
        "192.168.0.0/16",
        "198.18.0.0/15",  # benchmarking
        "198.51.100.0/24",  # documentation
        "203.0.113.0/24",  # documentation
        "224.0.0.0/3",  # multicast, reserved and broadcast
    )
)
_GLOBAL_IPV6 = IPv6Network("2000::/3")
_SPECIAL_IPV6 = (
    IPv6Network("2001::/23"),  # protocol assignments, Teredo among them
    IPv6Network("2001:db8::/32"),  # documentation
    IPv6Network("3fff::/20"),  # documentation
)
_NAT64 = IPv6Network("64:ff9b::/96")
_ISATAP_MARKS = (0x0000_5EFE, 0x0200_5EFE)


def is_public(ip: str) -> bool:
    """Whether the address is on the open internet. An IPv6 address that carries an IPv4 one is judged by that too."""
    address = _parse(ip)
    return address is not None and _is_public(address)


def permitted(ip: str, allow_networks: Sequence[IPv4Network | IPv6Network]) -> bool:
    """Whether the address is public or lies in one of the networks that the operator allows."""
    address = _parse(ip)
    return address is not None and (any(address in network for network in allow_networks) or _is_public(address))


def _parse(ip: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(ip)
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv4Address):
        return not any(address in network for network in _SPECIAL_IPV4)
    last_32_bits = IPv4Address(int(address) & 0xFFFF_FFFF)
    if address in _NAT64:
        return _is_public(last_32_bits)
    if (int(address) >> 32) & 0xFFFF_FFFF in _ISATAP_MARKS and not _is_public(last_32_bits):
        return False
    if address.sixtofour is not None:
        return _is_public(address.sixtofour)
    return address in _GLOBAL_IPV6 and not any(address in network for network in _SPECIAL_IPV6)
