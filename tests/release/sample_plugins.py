"""One plug-in of each kind, which `running_surface` offers through the entry-point groups."""

from longline.plugins import Content


def extractor(page):
    return {"extracted": True}


def url_filter(link):
    return "it is unwanted" if link.url.endswith("/filtered") else None


def scorer(candidate):
    return 7


class Handler:
    media_types = ("text/x-note",)
    extensions = ()

    def __call__(self, resource):
        return Content(text=resource.body.decode(), title="Handled")
