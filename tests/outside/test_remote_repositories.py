"""Deploys from git servers on loopback: git's own back ends, behind TLS and behind AsyncSSH."""

import asyncio
import base64
import os
import shlex
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import asyncssh
import pytest

from harness import Instance, Project, Team, unique_name
from harness.certificates import make_certificate, with_tls
from harness.receiver import running
from harness.tap import http_proxy

TOKEN = "the-git-token"


class GitOverHttp(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while (
            self.headers.get("Transfer-Encoding")
            and (piece := self.rfile.read(int(self.rfile.readline(), 16) + 2)) != b"\r\n"
        ):
            body += piece[:-2]
        path, _, query = self.path.partition("?")
        status, head, content = 401, b'WWW-Authenticate: Basic realm="git"', b""
        if self.headers.get("Authorization") == "Basic " + base64.b64encode(f"oauth2:{TOKEN}".encode()).decode():
            request = {
                "PATH_INFO": path,
                "QUERY_STRING": query,
                "REQUEST_METHOD": self.command,
                "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            }
            variables = {"PATH": os.environ["PATH"], "GIT_PROJECT_ROOT": self.server.root, "GIT_HTTP_EXPORT_ALL": "1"}
            done = subprocess.run(
                ["git", "http-backend"], input=body, env=variables | request, capture_output=True, check=False
            )
            head, _, content = done.stdout.partition(b"\r\n\r\n")
            status = 404 if b"Status: 404" in head else 200
        self.wfile.write(b"HTTP/1.1 %d -\r\n%s\r\nContent-Length: %d\r\n\r\n%s" % (status, head, len(content), content))

    do_GET = do_POST = answer


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls"), "127.0.0.1")


@pytest.fixture(scope="module")
def instance(tmp_path_factory, certificate):
    with Instance(tmp_path_factory.mktemp("git"), GIT__CA_BUNDLE=str(certificate[0])) as own:
        yield own


@pytest.fixture
def origin(lochan, tmp_path):
    """A tag, a later commit on main, and a branch. `commits` has them by the number that their asset selects."""
    project = Project(lochan, tmp_path / "origin")
    project.commits = {}
    for number, after in enumerate(
        [("tag", "-a", "v1", "-m", "One"), ("switch", "-qc", "feature/x"), ("switch", "-q", "main")], 1
    ):
        project.write({"assets/silver/a.sql": f"SELECT {number} AS n"})
        project.git("add", "--all")
        project.git("commit", "-m", "Change it")
        project.commits[number] = project.git("rev-parse", "HEAD")
        project.git(*after)
    return project


def serve_https(origin, certificate):
    server = with_tls(ThreadingHTTPServer(("127.0.0.1", 0), GitOverHttp), certificate)
    server.root = str(origin.folder.parent)
    return running(server)


@pytest.fixture
def https(lochan, origin, certificate):
    with serve_https(origin, certificate) as server:
        lochan.run("secret", "create", origin.name, "--value", f"token={TOKEN}")
        lochan.run(
            "repo",
            "add",
            origin.name,
            "--url",
            f"https://127.0.0.1:{server.server_port}/origin",
            "--credential-secret",
            origin.name,
        )
        yield


async def upload_pack(process):
    pipe = subprocess.PIPE
    git = await asyncio.create_subprocess_exec(
        "git", "upload-pack", shlex.split(process.command)[-1], stdin=pipe, stdout=pipe
    )

    async def pump(source, target):
        while data := await source.read(65536):
            target.write(data)
        target.write_eof()

    await asyncio.gather(pump(process.stdin, git.stdin), pump(git.stdout, process.stdout), return_exceptions=True)
    process.exit(await git.wait())


def new_key(kind="ssh-ed25519"):
    return asyncssh.generate_private_key(kind)


def set_key(lochan, name, key, verb="rotate"):
    lochan.run("secret", verb, name, "--value", f"private_key={key.export_private_key().decode()}")


def known_hosts(folder, port, key):
    (folder / "known_hosts").write_bytes(b"# A comment\n[127.0.0.1]:%d %s" % (port, key.export_public_key()))
    return folder / "known_hosts"


@pytest.fixture
def ssh(lochan, origin, tmp_path):
    """Only the host key that a client would choose last is known. Gives the port."""
    host_keys, user_key = [new_key(), new_key("ecdsa-sha2-nistp256"), new_key("ssh-rsa")], new_key()
    allowed = asyncssh.import_authorized_keys(user_key.export_public_key().decode())

    async def listen():
        return await asyncssh.listen(
            "127.0.0.1",
            0,
            server_host_keys=host_keys,
            authorized_client_keys=allowed,
            process_factory=upload_pack,
            encoding=None,
        )

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(listen())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    set_key(lochan, origin.name, user_key, "create")
    url, hosts = (
        f"ssh://git@127.0.0.1:{server.get_port()}{origin.folder}",
        known_hosts(tmp_path, server.get_port(), host_keys[-1]),
    )
    lochan.run(
        "repo", "add", origin.name, "--url", url, "--credential-secret", origin.name, "--known-hosts-file", hosts
    )
    yield server.get_port()
    loop.call_soon_threadsafe(server.close)
    loop.call_soon_threadsafe(loop.stop)


def refusal(lochan, origin, *options):
    return lochan.run("deploy", origin.name, *options, code=1).stderr


@pytest.mark.parametrize("kind", ["https", "ssh"])
def test_every_kind_of_ref_is_deployed(request, lochan, origin, kind):
    request.getfixturevalue(kind)
    for ref, number in [("v1", 1), ("main", 2), ("refs/heads/feature/x", 3), (origin.commits[1], 1), ("HEAD", 2)]:
        assert lochan.json("deploy", origin.name, "--ref", ref)["resolved_sha"] == origin.commits[number]
    origin.run()
    assert lochan.value("FROM silver.a") == 2
    assert "'nowhere'" in refusal(lochan, origin, "--ref", "nowhere")
    assert "not the name" in refusal(lochan, origin, "--ref", "*:refs/x")
    origin.git("branch", "-D", "feature/x")
    assert origin.commits[3] in refusal(lochan, origin, "--ref", origin.commits[3])


def test_https_needs_the_right_token_and_a_trusted_certificate(instance, lochan, origin, https, tmp_path):
    lochan.run("secret", "rotate", origin.name, "--value", "token=wrong-token")
    assert "refused the repository's credentials" in refusal(lochan, origin)
    lochan.run("secret", "rotate", origin.name, "--value", f"password={TOKEN}")
    assert "no key token" in refusal(lochan, origin)
    lochan.run("repo", "update", origin.name, "--clear", "credential_secret")
    assert "asks for credentials" in refusal(lochan, origin)
    with serve_https(origin, make_certificate(tmp_path, "127.0.0.1")) as stranger:
        lochan.run("repo", "update", origin.name, "--url", f"https://127.0.0.1:{stranger.server_port}/origin")
        assert "not trusted" in refusal(lochan, origin)
    assert TOKEN not in instance.log.read_text() + str(lochan.json("audit", "list"))


def test_ssh_needs_the_right_key_and_a_known_host(lochan, origin, ssh, tmp_path):
    set_key(lochan, origin.name, new_key())
    assert "credentials" in refusal(lochan, origin)
    lochan.run("repo", "update", origin.name, "--known-hosts-file", known_hosts(tmp_path, ssh, new_key()))
    assert "known hosts" in refusal(lochan, origin)
    assert "host keys" in lochan.run("repo", "update", origin.name, "--clear", "ssh_known_hosts", code=8).stderr


def test_a_secret_serves_one_repository(lochan, origin, https):
    (secret,) = lochan.json("secret", "list")
    assert (secret["use"], secret["use_target"]) == ("repository", origin.name)
    other = unique_name("other")
    lochan.run("repo", "add", other, "--url", secret["use_target_url"], "--credential-secret", origin.name)
    assert "lochan secret bind" in lochan.run("deploy", other, code=1).stderr
    assert (
        "MANAGE_REPOSITORY"
        in Team(lochan)
        .person("DATA_ENGINEER")
        .cli.run("repo", "update", origin.name, "--url", "https://127.0.0.1:1/x", code=5)
        .stderr
    )


@pytest.mark.parametrize(
    "url",
    [
        "http://127.0.0.1:1/x",
        "https://me:hunter2@127.0.0.1:1/x",
        "https:///x",
        "ssh://me:hunter2@127.0.0.1:1/x",
        "-oProxyCommand=x:y",
    ],
)
def test_unsafe_urls_are_refused_unquoted(lochan, url):
    error = lochan.run("repo", "add", unique_name("repo"), f"--url={url}", code=8).stderr
    assert "The URL" in error
    assert "hunter2" not in error


@pytest.mark.parametrize(("direct_hosts", "tunnels"), [("example.com", 1), ("example.com,localhost", 0)])
def test_https_goes_through_the_proxy_unless_its_host_is_exempt(origin, certificate, tmp_path, direct_hosts, tunnels):
    with serve_https(origin, certificate) as server, running(http_proxy(server.server_port)) as proxy:
        settings = {"GIT__HTTPS_PROXY": f"http://127.0.0.1:{proxy.port}", "GIT__NO_PROXY": direct_hosts}
        with Instance(tmp_path / "behind", GIT__CA_BUNDLE=str(certificate[0]), **settings) as behind:
            url = f"https://localhost:{server.server_port}/origin"
            behind.client.run("secret", "create", "git", "--value", f"token={TOKEN}")
            behind.client.run("repo", "add", origin.name, "--url", url, "--credential-secret", "git")
            behind.client.run("deploy", origin.name)
        assert len(set(proxy.asked)) == tunnels
