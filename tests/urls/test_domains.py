import pytest

from longline.core.urls.domains import registered_domain, without_www


@pytest.mark.parametrize(
    ("host", "domain"),
    [
        ("news.example.co.uk", "example.co.uk"),
        ("a.b.example.com", "example.com"),
        ("x.someone.github.io", "someone.github.io"),
        ("a.b.xn--55qx5d.cn", "b.xn--55qx5d.cn"),
        ("s3.amazonaws.com", "s3.amazonaws.com"),
        ("co.uk", "co.uk"),
        ("x.farm.test", "farm.test"),
        ("x.app.localhost", "app.localhost"),
        ("localhost", "localhost"),
        ("127.0.0.2", "127.0.0.2"),
        ("2001:db8::1", "2001:db8::1"),
    ],
)
def test_the_registered_domain(host, domain):
    assert registered_domain(host) == domain


def test_www_goes_unless_it_is_the_name():
    hosts = ["www.a.test", "a.test", "www2.a.test", "www.com"]
    assert [without_www(host) for host in hosts] == ["a.test", "a.test", "www2.a.test", "www.com"]
