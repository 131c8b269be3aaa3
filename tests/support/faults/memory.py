"""A process's private memory. Mapped files are left out, since the kernel can drop those."""

import re
from pathlib import Path


def private_mib(pid="self"):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"RssAnon:\s+(\d+)", status)[1]) / 1024
