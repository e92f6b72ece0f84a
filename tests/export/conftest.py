import os
import secrets
import shutil
import socket
import tempfile
from pathlib import Path

import pytest
from export.consumers import run


@pytest.fixture(scope="session")
def postgres_server():
    """A server of the tests' own, on loopback. Yields the arguments that connect to it."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not found:
        pytest.skip("PostgreSQL is not installed")
    programs, password = Path(found).resolve().parent, secrets.token_hex()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(password)
        where = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL does not run as root
            where["user"] = "nobody"
            for path in (folder, Path(folder, "password")):
                shutil.chown(path, "nobody")
        cluster = ["--username=tests", "--auth=scram-sha-256", "--pwfile=password", "--encoding=UTF8", "--locale=C"]
        run(programs / "initdb", "--no-sync", *cluster, "data", **where)
        settings = f"-h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync=off"
        run(programs / "pg_ctl", "start", "--wait", "-D", "data", "-l", "log", "-o", settings, **where)
        try:
            yield {"host": "127.0.0.1", "port": port, "user": "tests", "password": password, "dbname": "postgres"}
        finally:
            run(programs / "pg_ctl", "stop", "--wait", "-D", "data", "-m", "immediate", **where)


@pytest.fixture
def postgres(postgres_server):
    with pytest.importorskip("psycopg").connect(**postgres_server) as connection:
        yield connection
