import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from pipeline import django_site
from pipeline.members_site import kept_in
from pipeline.rig import longline, rows


@pytest.fixture
def origin(tmp_path):
    with (tmp_path / "requests.log").open("w") as log:
        command = [sys.executable, django_site.__file__, tmp_path]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as server:
            try:
                yield f"http://127.0.0.1:{int(server.stdout.readline())}"
            finally:
                server.terminate()


def test_djangos_login_with_a_password_that_is_first_wrong_and_a_session_that_ends(origin, tmp_path):
    data = tmp_path / "data"
    fields = ["--login-field", "username=ada", "--login-field", "password=env:NOTES_PASSWORD"]
    assert (
        longline("hosts", "set", origin, "--login", f"{origin}/accounts/login/", *fields, "--data", data).returncode
        == 0
    )

    def crawl(password, *options):
        done = longline("crawl", origin, "--delay", 0, *options, "--data", data, NOTES_PASSWORD=password)
        assert done.returncode == 0, done.stderr
        return done.stdout, (tmp_path / "requests.log").read_text().count('"POST /accounts/login/')

    def end_sessions():
        with closing(sqlite3.connect(tmp_path / "django.sqlite")) as database, database:
            return [key for (key,) in database.execute("DELETE FROM django_session RETURNING session_key")]

    told, logins = crawl("wrong")
    assert "the login was refused 3 times (it showed the form again)" in told
    assert logins == 3
    assert crawl(django_site.PASSWORD)[1] == 4
    sessions = end_sessions()
    told, logins = crawl(django_site.PASSWORD, "--max-age", "0")
    assert ("refused" in told, logins) == (False, 5)

    titles = sorted(row["title"] for row in rows("export", "--data", data))
    assert titles == [f"Note {number}" for number in range(django_site.NOTES)]
    assert "/accounts/logout/" not in (tmp_path / "requests.log").read_text()
    kept = kept_in(data)
    assert [secret for secret in (*sessions, *end_sessions(), "55 w", "csrftoken") if secret in kept] == []
