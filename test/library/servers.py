"""Further libraries for the server that scripts/with-server has started, its copies and shards."""

import os
import re
import shlex
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from checks import Skipped, require, value
from psql import Connection

SHARING_WAITS = Path(__file__).with_name("sharing_waits.c")


def need_library(name):
    with Connection() as connection:
        folder = Path(value(connection, "SELECT setting FROM pg_config WHERE name = 'PKGLIBDIR'"))
    if not (folder / f"{name}.so").exists():
        raise Skipped(f"this installation lacks {name}")


@contextmanager
def compiled(source):
    """Build a library from the C file at that path, and yield the library's."""
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/{source.stem}.so"
        subprocess.run([Path(__file__).with_name("compile.sh"), source, library], check=True)
        os.chmod(folder, 0o755)
        yield library


def mounting(folder, size, owner):
    """The start of a command that has a tmpfs which no other process sees."""
    privileges = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
    options = f"size={size},mode=700,uid={owner.st_uid},gid={owner.st_gid}"
    return ["unshare", "--mount", *privileges, "sh", "-c",
            f'mount -t tmpfs -o {options} tmpfs {shlex.quote(str(folder))} && exec "$@"', "sh"]


def as_owner_of(folder):
    """The start of a command that runs as the server does."""
    owner = folder.stat()
    return [] if os.geteuid() != 0 else [
        "setpriv", f"--reuid={owner.st_uid}", f"--regid={owner.st_gid}", "--clear-groups"]


def restart(folder, mode):
    """Restart the server that server() has yielded. The mode "immediate" is a crash."""
    subprocess.run([*as_owner_of(folder), "pg_ctl", "--silent", "-D", "data", "restart",
                    "-m", mode, "-l", "log"], cwd=folder, check=True)


@contextmanager
def server(*settings, standby=False, disk_size=None):
    """Send new connections to a copy of the server, and yield its folder."""
    with Connection() as connection:
        original = Path(value(connection, "SHOW data_directory"))
    owner = original.stat()
    executable = (original / "postmaster.opts").read_text().partition(' "')[0].strip()
    as_owner = as_owner_of(original)
    with tempfile.TemporaryDirectory() as name:
        folder, prefix = Path(name), []
        os.chown(folder, owner.st_uid, owner.st_gid)
        if disk_size:
            (folder / "disk").mkdir()
            prefix = mounting(folder / "disk", disk_size, owner)
            if subprocess.run([*prefix, "true"], check=False).returncode != 0:
                raise Skipped("this machine does not allow a tmpfs in a private mount namespace")
        subprocess.run([*as_owner, "pg_basebackup", "-D", "data", "--checkpoint=fast", "--no-sync",
                        *["--write-recovery-conf"] * standby], cwd=folder, check=True)
        with open(folder / "data/postgresql.conf", "a") as file:
            print(f"unix_socket_directories = '{folder}'", *settings, sep="\n", file=file)
        pg_ctl = [*as_owner, "pg_ctl", "--silent", "-D", "data"]
        subprocess.run([*prefix, *pg_ctl, "start", "-p", executable, "-l", "log"],
                       cwd=folder, check=True)
        try:
            with mock.patch.dict(os.environ, PGHOST=name):
                yield folder
        finally:
            subprocess.run([*pg_ctl, "stop", "-m", "immediate"], cwd=folder, check=False)
        trouble = re.search(r".*(TRAP:|PANIC:|WARNING:|terminated by signal).*",
                            (folder / "log").read_text())
        require(not trouble, trouble and trouble[0])


def folder_of(number):
    with Connection() as coordinator:
        return value(coordinator, "SELECT option_value FROM pg_foreign_server, "
                     f"pg_options_to_table(srvoptions) WHERE srvname = 'shard{number}' "
                     "AND option_name = 'host'")


def shard(number, database="postgres"):
    return Connection(f"host={folder_of(number)} dbname={database}")
