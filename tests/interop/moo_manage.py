"""django-moo's settings, and its commands. It runs in that package's environment, from the server's home."""

import os
import sys
from pathlib import Path

from moo.settings.base import *  # noqa: F403

SECRET_KEY = os.environ["MOO_PASSWORD"]
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": os.path.abspath("world.sqlite3"),
        "OPTIONS": {"timeout": 30},
    }
}
CACHES = {
    "default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": os.environ["CELERY_BROKER_URL"]}
}


def create() -> None:
    from django.contrib.auth.models import User
    from django.core.management import call_command

    call_command("migrate")
    call_command("moo_init")
    wizard = User.objects.get(username="wizard")
    wizard.set_password(os.environ["MOO_PASSWORD"])
    wizard.save()
    call_command("moo_enableuser", "wizard", "Wizard", wizard=True)


def work() -> None:
    import moo.celery

    # Its health checks would otherwise be files in the machine's /tmp.
    moo.celery.WORKER_READINESS_FILE, moo.celery.WORKER_LIVENESS_FILE = map(Path, ("ready", "alive"))
    moo.celery.app.worker_main(["worker", "--pool=solo", "--without-mingle", "--without-gossip"])


def listen() -> None:
    """Its own server, apart from fixed arguments: it would listen on every interface, with the machine's host key."""
    import asyncio

    import asyncssh
    from moo.shell.server import server

    start_ssh, start_health = asyncssh.create_server, asyncio.start_server

    def on_loopback(factory, host, port, *, server_host_keys, kex_algs, **others):
        return start_ssh(factory, "127.0.0.1", port, server_host_keys=["host_key"], **others)

    asyncssh.create_server = on_loopback
    asyncio.start_server = lambda handler, host, port: start_health(handler, "127.0.0.1", 0)
    asyncio.run(server(int(os.environ["MOO_PORT"])))


if __name__ == "__main__":
    import django

    django.setup()
    {"create": create, "work": work, "listen": listen}[sys.argv[1]]()
