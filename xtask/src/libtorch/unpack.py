"""Unpacks torch's headers, the named libraries and all licences from a directory of wheels.

Usage: python3 unpack.py WHEELS DESTINATION LIBRARY_PATTERN...

All libraries are written to DESTINATION/lib, where their $ORIGIN rpath finds the others.
"""

import os
import shutil
import sys
import time
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from zipfile import ZipFile, ZipInfo


def extract_member(wheel: ZipFile, member: ZipInfo, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with wheel.open(member) as source, path.open("wb") as target:
        shutil.copyfileobj(source, target)
    # Keeping the wheel's mtimes prevents a rebuild after unpacking again.
    modified = time.mktime(member.date_time + (0, 0, -1))
    os.utime(path, (modified, modified))


def main() -> None:
    wheels, destination, *patterns = sys.argv[1:]
    unmatched = set(patterns)
    for path in sorted(Path(wheels).glob("*.whl")):
        with ZipFile(path) as wheel:
            for member in wheel.infolist():
                name = PurePosixPath(member.filename)
                if member.is_dir() or ".." in name.parts:
                    continue
                matched = {p for p in patterns if fnmatchcase(name.name, p)}
                if name.parts[:2] == ("torch", "include"):
                    extract_member(wheel, member, Path(destination, *name.parts[1:]))
                elif name.parts[0].endswith(".dist-info") and name.parts[1] == "licenses":
                    package = PurePosixPath(name.parts[0]).stem
                    target = Path(destination, "licenses", package, *name.parts[2:])
                    extract_member(wheel, member, target)
                elif matched:
                    extract_member(wheel, member, Path(destination, "lib", name.name))
                    unmatched -= matched
        path.unlink()
    if unmatched:
        sys.exit("the wheels have no " + ", ".join(sorted(unmatched)))


if __name__ == "__main__":
    main()
