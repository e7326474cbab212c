import json
import logging

import pytest

from longline.core.settings.model import Settings
from longline.runtime.logs import configure_logging, message_in

FROM_THE_WEB = 'a "title"\n\x1b[31m level=error \u202e /websub/7/secret-token'


@pytest.fixture
def logged(tmp_path):
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    root.handlers.clear()

    def log(log_format):
        configure_logging(Settings(log_format=log_format), "fetch-1", file=str(tmp_path / "log"))
        logging.getLogger("longline.x").warning("cannot read %s", FROM_THE_WEB, extra={"host": "a.test", "pages": 3})
        logging.getLogger("longline.x").debug("left out")
        return (tmp_path / "log").read_text()

    yield log
    root.handlers[:] = handlers
    root.setLevel(level)
    logging.getLogger("longline").setLevel(logging.NOTSET)
    logging.captureWarnings(False)


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_an_event_is_one_harmless_line_without_a_callback_s_secret(logged, log_format):
    line = logged(log_format).removesuffix("\n")
    assert line.isascii() and line.isprintable()
    assert message_in(line) == "cannot read " + FROM_THE_WEB.replace("secret-token", "...")
    if log_format == "text":
        assert " level=warning source=fetch-1 " in line and line.endswith(" host=a.test pages=3")
    else:
        assert (
            json.loads(line).items() >= {"level": "warning", "source": "fetch-1", "host": "a.test", "pages": 3}.items()
        )
