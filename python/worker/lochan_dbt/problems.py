"""Turns dbt's errors into a file, a line and a message."""

import re
import traceback
from typing import Any

from lochan_dbt.channel import Message
from lochan_dbt.rendering import path_of

PATH = re.compile(r"[\w./-]+\.(?:sql|ya?ml|py|csv|md)\b")


def message_of(error: BaseException) -> str:
    text = getattr(error, "msg", None) or str(error) or type(error).__name__
    return re.sub(r"\x1b\[[0-9;]*m", "", str(text)).strip()


def problem_of(error: BaseException, project: Any = None, node: Any = None) -> Message:
    message = message_of(error)
    node = node or getattr(error, "node", None)
    named = PATH.search(str(error))
    path = getattr(node, "original_file_path", None) or (named[0] if named else "dbt_project.yml")
    if project and hasattr(node, "package_name"):
        path = path_of(project, node)
    line = re.search(r"\bline:? (\d+)", message)
    frames = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
    if frames:
        message = f"{type(error).__name__}: {message}"
    return {"path": path, "line": frames[-1] if frames else int(line[1]) if line else 1, "message": message}
