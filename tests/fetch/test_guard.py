"""Pure functions: nothing here opens a socket."""

from ipaddress import IPv4Address, ip_network

import pytest

from longline.net.address_guard import is_public, permitted

PUBLIC_IPV4 = ["1.2.3.4", "9.255.255.255", "11.0.0.0", "100.63.255.255", "100.128.0.0", "172.32.0.0", "223.255.255.255"]
OTHER_IPV4 = [
    *("0.0.0.0", "0.1.2.3", "10.1.2.3", "100.64.0.0", "100.127.255.255", "127.0.0.1", "127.255.0.1", "169.254.1.2"),
    *("172.16.0.0", "172.31.255.255", "192.0.0.9", "192.0.2.1", "192.88.99.1", "192.168.1.1", "198.19.0.1"),
    *("198.51.100.1", "203.0.113.1", "224.0.0.1", "240.0.0.1", "255.255.255.255"),
]


def spellings(ipv4):
    high, low = divmod(int(IPv4Address(ipv4)), 65536)
    return [ipv4, f"::ffff:{ipv4}", f"64:ff9b::{ipv4}", f"2002:{high:x}:{low:x}::1", f"2a00::5efe:{ipv4}"]


@pytest.mark.parametrize("ipv4", PUBLIC_IPV4 + OTHER_IPV4)
def test_an_ipv4_address_is_judged_alike_inside_ipv6(ipv4):
    assert [is_public(ip) for ip in spellings(ipv4)] == [ipv4 in PUBLIC_IPV4] * 5


@pytest.mark.parametrize(
    "ip",
    [
        *("::", "::1", "::1.2.3.4", "::ffff:0:1.2.3.4", "64:ff9b:1::1", "100::1", "2001::1", "2001:db8::1", "3fff::1"),
        *("fc00::1", "fd12::1", "fe80::1%eth0", "fec0::1", "ff0e::1", "", "a.test", "0177.0.0.1", "1.2.3"),
    ],
)
def test_special_ipv6_and_non_addresses_are_not_public(ip):
    assert not is_public(ip) and not permitted(ip, [])


def test_global_ipv6_is_public():
    assert is_public("2a00::1") and is_public("2001:200::1")


def test_allowed_networks_add_to_the_public_ones():
    networks = [ip_network("10.1.0.0/16"), ip_network("fd12::/16")]
    assert all(permitted(ip, networks) for ip in ["10.1.2.3", "::ffff:10.1.2.3", "fd12::1", "1.2.3.4"])
    assert not any(permitted(ip, networks) for ip in ["10.2.0.1", "fd13::1", "64:ff9b::10.1.2.3"])
