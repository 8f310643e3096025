"""Self-signed certificates."""

import ssl
import subprocess
from pathlib import Path
from socketserver import TCPServer

OTHER_LOOPBACK = "127.0.0.2"


def make_certificate(folder: Path, address: str = OTHER_LOOPBACK, *, is_authority: bool = True) -> tuple[Path, Path]:
    folder.mkdir(exist_ok=True)
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
    command += [
        "-subj",
        "/CN=test",
        "-addext",
        f"subjectAltName=IP:{address},DNS:localhost",
        "-out",
        str(certificate),
        "-keyout",
        str(key),
    ]
    # uv takes no authority's certificate for a server's own.
    command += [] if is_authority else ["-addext", "basicConstraints=critical,CA:FALSE"]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


def with_tls[Server: TCPServer](server: Server, certificate: tuple[Path, Path]) -> Server:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    return server
