"""Chromium, driven by Playwright: the machine's own, or else Debian's, unpacked into `.tools`."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.servers.tools import installed, run

DESKTOP = {"width": 1280, "height": 900}
PHONE = {"width": 360, "height": 740}
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


def _install(folder):
    """Fetch the browser, a font and whichever libraries the machine lacks. It needs no root."""
    for part in ("lists", "archives"):
        (folder / part / "partial").mkdir(parents=True)
    apt = [
        "apt-get",
        "-qy",
        "-o",
        f"Dir::State::Lists={folder}/lists",
        "-o",
        f"Dir::Cache={folder}",
    ]
    apt += ["-o", f"Dir::Cache::Archives={folder}/archives", "-o", "Debug::NoLocking=1"]
    run(*apt, "update")
    packages = ["chromium-headless-shell", "chromium-common", "fonts-dejavu-core"]
    run(*apt, "install", "--download-only", "--reinstall", "--no-install-recommends", *packages)
    for package in (folder / "archives").glob("*.deb"):
        run("dpkg", "-x", package, folder)
    for part in ("lists", "archives"):
        shutil.rmtree(folder / part)
    (folder / "fonts.conf").write_text(
        f"<fontconfig><dir>{folder}/usr/share/fonts</dir><cachedir>{folder}/cache</cachedir>"
        "</fontconfig>"
    )


def _program():
    """Its path, and the environment that it needs."""
    if found := shutil.which("chromium") or shutil.which("chromium-browser"):
        return found, {}
    folder = installed("chromium", _install)
    libraries = [*folder.glob("usr/lib/*-linux-*"), *folder.glob("lib/*-linux-*")]
    libraries += [*folder.glob("usr/lib/*-linux-*/pulseaudio"), folder / "usr/lib/chromium"]
    return folder / "usr/lib/chromium/chromium-headless-shell", {
        "LD_LIBRARY_PATH": os.pathsep.join(map(str, libraries)),
        "FONTCONFIG_FILE": str(folder / "fonts.conf"),
    }


@contextmanager
def chromium():
    path, environment = _program()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=path, args=_QUIET, env=os.environ | environment
        )
        try:
            yield browser
        finally:
            browser.close()
