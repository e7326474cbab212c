"""WARC records as warcio writes them."""

import io
import uuid

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from longline.testweb import html
from longline.testweb.generated import article

HTML = ("Content-Type", "text/html; charset=utf-8")


def page_of(text=None, links=(), title="Tea", head=""):
    """Its text is like no other, unless one is given."""
    return html(title, text or f"{uuid.uuid4().hex} {article(uuid.uuid4().hex, 80)}", links, head=head).body


def record(kind, url, date, body=b"", http=None, *, gzip=True, media_type="", **fields):
    """`http` is a first line and headers. Each of the `fields` is a WARC header, as in Refers_To."""
    file = io.BytesIO()
    writer = WARCWriter(file, gzip=gzip, warc_version="1.1" if "." in date else "1.0")
    named = {"WARC-Date": date if "T" in date else f"{date}T12:00:00Z"}
    named |= {f"WARC-{name.replace('_', '-')}": value for name, value in fields.items()}
    head = http and StatusAndHeaders(http[0], list(http[1]), "HTTP/1.1", is_http_request=kind == "request")
    writer.write_record(
        writer.create_warc_record(url, kind, io.BytesIO(body), len(body), media_type, named, None, head)
    )
    return file.getvalue()


def response(url, date, body=None, status="200 OK", headers=(HTML,), **options):
    return record("response", url, date, page_of() if body is None else body, (status, headers), **options)


def written(path, *records):
    path.write_bytes(b"".join(records))
    return path
