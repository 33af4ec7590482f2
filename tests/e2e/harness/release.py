"""The released programs, built from the project's own history."""
import fcntl
import shutil
from pathlib import Path
from typing import Optional

from .process import CACHE, ROOT, run

RELEASE = "e6238c0"


def release_binaries() -> Optional[Path]:
    """Builds them once. None if this copy of the project has no history."""
    folder = CACHE / f"release-{RELEASE}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if folder.exists():
            return folder
        archive = run(["git", "-C", ROOT, "archive", RELEASE], check=False)
        if archive.returncode:
            return None
        tree = Path(f"{folder}.tmp")
        shutil.rmtree(tree, ignore_errors=True)
        tree.mkdir()
        run(["tar", "-x", "-C", tree], stdin=archive.stdout)
        client = CACHE / "mysql-8.4"
        prefix = client if (client / "lib/libmysqlclient.a").exists() else ""
        run(["cmake", "-S", tree, "-B", tree / "build", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=None",
             f"-DSLUICE_MYSQL_PREFIX={prefix}"])
        run(["cmake", "--build", tree / "build", "--target", "dm-master", "dm-worker", "dmctl"])
        (tree / "build/bin").rename(folder)
        shutil.rmtree(tree)
    return folder
