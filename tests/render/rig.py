"""What the tests of rendering share."""

import os

import pytest

from longline.core.errors import UsageError
from longline.core.settings.model import Settings
from longline.net.browser.install import require_browser


def need_chromium():
    try:
        require_browser(Settings())
    except UsageError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


def shell(script, markup=""):
    """A page that is empty until `script` calls `say` or `link`."""
    return f"""<!doctype html><title>Shell</title><body>{markup}<script>
        const add = (tag, fields) => document.body.append(Object.assign(document.createElement(tag), fields));
        const say = (text) => add("p", {{textContent: text}}), link = (href) => add("a", {{href, textContent: href}});
        const get = (url, options) => fetch(url, options).then((response) => response.text());
        {script}</script>""".encode()
