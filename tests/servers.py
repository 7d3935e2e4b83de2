"""A PostgreSQL and an S3-compatible server on loopback, each started by the first test to ask."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

PASSWORD = "open-sesame-41"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def postgres_programs():
    """Their folder, if there is one. Debian keeps them off the PATH."""
    folders = [os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    found = shutil.which("initdb", path=os.pathsep.join(folders))
    return found and Path(found).parent


@contextmanager
def postgres_server():
    """Gives the address of an empty database."""
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [postgres_programs() / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(PASSWORD)
        run("initdb", "-U", "analyst", "--pwfile=password", "-A", "scram-sha-256", "-N", "-EUTF8")
        port = free_port()
        options = f"-h 127.0.0.1 -p {port} -k '' -F"
        run("pg_ctl", "start", "--wait", "--log", "log", "-o", options)
        try:
            yield f"postgresql://analyst:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode", "immediate")


@pytest.fixture(scope="session")
def postgres():
    """The database's address."""
    pytest.importorskip("psycopg", reason="needs the extra `sql`")
    if not postgres_programs():
        pytest.skip("needs PostgreSQL's server programs, which .ci/run installs")
    with postgres_server() as address:
        yield address


@pytest.fixture(scope="session")
def s3():
    """The environment in which s3:// means this server, and nothing else is ever asked."""
    moto = pytest.importorskip("moto.server", reason="needs moto, from the extra `dev`")
    port = free_port()
    server = moto.ThreadedMotoServer("127.0.0.1", port, verbose=False)
    server.start()
    yield {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "no_proxy": "127.0.0.1",
    }
    server.stop()
