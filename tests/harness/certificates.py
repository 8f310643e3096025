"""Self-signed certificates."""

import subprocess
from pathlib import Path

OTHER_LOOPBACK = "127.0.0.2"


def make_certificate(folder: Path, address: str = OTHER_LOOPBACK) -> tuple[Path, Path]:
    folder.mkdir(exist_ok=True)
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
    command += [
        "-subj",
        "/CN=test",
        "-addext",
        f"subjectAltName=IP:{address}",
        "-out",
        str(certificate),
        "-keyout",
        str(key),
    ]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key
