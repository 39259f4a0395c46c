#!/usr/bin/env python3
"""Packs binaries that are already built as archives, npm packages and wheels, with checksums.

The same binaries always give the same bytes, so no entry carries a time or an owner.
"""

import argparse
import base64
import gzip
import hashlib
import io
import json
import subprocess
import tarfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# Rust's target: npm's `os` and `cpu`, and the wheel's platforms. A static binary suits every C library.
TARGETS = {
    "x86_64-unknown-linux-musl": ("linux", "x64", "manylinux_2_17_x86_64.musllinux_1_1_x86_64"),
    "aarch64-unknown-linux-musl": ("linux", "arm64", "manylinux_2_17_aarch64.musllinux_1_1_aarch64"),
    "x86_64-apple-darwin": ("darwin", "x64", "macosx_13_0_x86_64"),
    "aarch64-apple-darwin": ("darwin", "arm64", "macosx_13_0_arm64"),
}


def files(*names):
    return {name: (ROOT / name).read_bytes() for name in names}


def mode(name):
    return 0o755 if Path(name).name == "mwa" else 0o644


def tarball(folder, entries):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, data in entries.items():
            info = tarfile.TarInfo(f"{folder}/{name}")
            info.size, info.mode = len(data), mode(name)
            tar.addfile(info, io.BytesIO(data))
    return gzip.compress(packed.getvalue(), compresslevel=6, mtime=0)


def archive(crate, target, binary):
    name = f"mwa-{crate['version']}-{target}"
    return f"{name}.tar.gz", tarball(name, {"mwa": binary, **files("README.md", "LICENSE", "man/mwa.1")})


def npm_package(crate, name, program, fields):
    shared = {key: crate[key] for key in ("version", "description", "license", "keywords")}
    manifest = {"name": name, **shared, "bin": {"mwa": "bin/mwa"}, **fields}
    entries = {"package.json": json.dumps(manifest, indent=2).encode(), "bin/mwa": program}
    return f"{name}-{crate['version']}.tgz", tarball("package", {**entries, **files("README.md", "LICENSE")})


def npm_platform(crate, target, binary):
    system, cpu, _ = TARGETS[target]
    return npm_package(crate, f"mwa-{system}-{cpu}", binary, {"os": [system], "cpu": [cpu]})


def npm_main(crate):
    platforms = {f"mwa-{system}-{cpu}": crate["version"] for system, cpu, _ in TARGETS.values()}
    launcher = (ROOT / "packaging/npm-launcher.sh").read_bytes()
    return npm_package(crate, "mwa", launcher, {"os": ["darwin", "linux"], "optionalDependencies": platforms})


def wheel(crate, target, binary):
    name, platforms = f"mwa-{crate['version']}", TARGETS[target][2]
    metadata = (
        f"Metadata-Version: 2.1\nName: mwa\nVersion: {crate['version']}\nSummary: {crate['description']}\n"
        f"License: {crate['license']}\nDescription-Content-Type: text/markdown\n\n"
    )
    tags = "".join(f"Tag: py3-none-{platform}\n" for platform in platforms.split("."))
    entries = {
        # Installers put a script on PATH as it is, where an entry point would start Python.
        f"{name}.data/scripts/mwa": binary,
        f"{name}.dist-info/METADATA": metadata.encode() + (ROOT / "README.md").read_bytes(),
        f"{name}.dist-info/LICENSE": (ROOT / "LICENSE").read_bytes(),
        f"{name}.dist-info/WHEEL": f"Wheel-Version: 1.0\nGenerator: mwa\nRoot-Is-Purelib: false\n{tags}".encode(),
    }
    record = ""
    for path, data in entries.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        record += f"{path},sha256={digest},{len(data)}\n"
    entries[f"{name}.dist-info/RECORD"] = f"{record}{name}.dist-info/RECORD,,\n".encode()

    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as zipped:
        for path, data in entries.items():
            info = zipfile.ZipInfo(path)
            info.external_attr = (0o100000 | mode(path)) << 16
            zipped.writestr(info, data, zipfile.ZIP_DEFLATED)
    return f"{name}-py3-none-{platforms}.whl", packed.getvalue()


def built(argument):
    target, _, path = argument.partition("=")
    if target not in TARGETS:
        raise argparse.ArgumentTypeError(f"{target} is none of {', '.join(TARGETS)}")
    if not Path(path).is_file():
        raise argparse.ArgumentTypeError(f"there is no binary at '{path}'; scripts/dist builds one")
    return target, Path(path).read_bytes()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the packages go")
    parser.add_argument("binaries", metavar="TARGET=BINARY", type=built, nargs="+")
    args = parser.parse_args()
    metadata = subprocess.check_output(["cargo", "metadata", "--no-deps", "--format-version=1"], cwd=ROOT)
    (crate,) = json.loads(metadata)["packages"]

    packages = [pack(crate, *binary) for binary in args.binaries for pack in (archive, npm_platform, wheel)]
    packages.append(npm_main(crate))
    args.folder.mkdir(parents=True, exist_ok=True)
    for name, data in packages:
        (args.folder / name).write_bytes(data)
        print(args.folder / name)
    sums = "".join(f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in packages)
    (args.folder / "SHA256SUMS").write_text(sums)


if __name__ == "__main__":
    main()
