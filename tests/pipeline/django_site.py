"""Serves Django's own login, sessions and CSRF check, with notes behind them. Its argument is a folder for its data."""

import sys
from pathlib import Path
from wsgiref.simple_server import make_server

from django.conf import settings
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.urls import path

from longline.testweb.generated import article

NOTES = 6
PASSWORD = "pä55 w&rd=+"
urlpatterns = []


def note(request, number=0):
    links = "".join(f'<a href="/notes/{other}/">Note {other}</a>' for other in range(1, NOTES))
    links += '<a href="/staff/">Staff</a><a href="/accounts/logout/">Log out</a>'
    return HttpResponse(f"<title>Note {number}</title><main><p>{article(str(number), 80)}</p></main><nav>{links}</nav>")


def serve(folder):
    contrib = ["admin", "auth", "contenttypes", "sessions", "messages"]
    settings.configure(
        SECRET_KEY="for a test",
        ALLOWED_HOSTS=["*"],
        ROOT_URLCONF=__name__,
        STATIC_URL="/static/",
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": folder / "django.sqlite"}},
        INSTALLED_APPS=[f"django.contrib.{name}" for name in contrib],
        PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
        MIDDLEWARE=[
            "django.middleware.gzip.GZipMiddleware",
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.middleware.csrf.CsrfViewMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
        ],
        TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}],
    )
    application = get_wsgi_application()
    from django.contrib.auth import decorators, models, views

    urlpatterns[:] = [
        path("accounts/login/", views.LoginView.as_view(template_name="admin/login.html")),
        path("accounts/logout/", views.LogoutView.as_view()),
        path("", decorators.login_required(note)),
        path("notes/<int:number>/", decorators.login_required(note)),
        path("staff/", decorators.permission_required("auth.add_user")(note)),
    ]
    from django.contrib import admin

    urlpatterns.append(path("admin/", admin.site.urls))  # the form's template links to it
    call_command("migrate", verbosity=0, skip_checks=True)
    models.User.objects.create_user("ada", password=PASSWORD)
    with make_server("127.0.0.1", 0, application) as server:
        print(server.server_port, flush=True)
        server.serve_forever()


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
