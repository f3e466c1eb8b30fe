"""Sets up the Pythons of other platforms and versions, each in a folder of its own.

Nothing is installed on the system. Each function returns the path of a script that stands in for
`python`. The emulated ones need Debian on x86-64, and take their packages from its own sources.
"""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1] / "pyproject.toml"
# What the chosen tests import. The whole `test` extra has no wheels for some of these Pythons.
TEST_TOOLS = ["hypothesis", "matplotlib", "pandas", "polars", "pytest", "scipy"]


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True)


def _uv_pip(*arguments: str | Path) -> None:
    _run(sys.executable, "-m", "uv", "--quiet", "pip", *arguments, "--only-binary", ":all:")


def _install(folder: Path, *options: str | Path, tools: list[str] = TEST_TOOLS) -> None:
    _uv_pip("install", "--target", folder / "site", "--requirements", PROJECT, *tools, *options)


def _conda(folder: Path, *packages: str) -> Path:
    prefix = folder / "conda"
    channel = ["--override-channels", "--channel", "conda-forge"]
    places = [f"--root-prefix={folder / 'micromamba'}", f"--prefix={prefix}"]
    _run("micromamba", "create", "--quiet", "--yes", *channel, *places, *packages)
    return prefix


def _unpack_debian(root: Path, architecture: str, *packages: str) -> Path:
    """Unpack packages and all that they depend on. apt keeps its state apart from the system's."""
    state = root.with_suffix(".apt")
    for needed in (root, state / "lists/partial", state / "archives/partial"):
        needed.mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    settings = {
        "APT::Architecture": architecture,
        "APT::Architectures": architecture,
        "APT::Install-Recommends": "false",
        "APT::Sandbox::User": "root",
        "Dir::Cache": state,
        "Dir::State": state,
        "Dir::State::status": state / "status",
    }
    apt = ["apt-get", "-qq", *(f"--option={name}={value}" for name, value in settings.items())]
    _run(*apt, "update")
    _run(*apt, "install", "--download-only", *packages)
    for package in (state / "archives").glob("*.deb"):
        _run("dpkg-deb", "--extract", package, root)
    return root


def _launcher(folder: Path, *command: str | Path, **variables: str | Path) -> Path:
    """Write the script, which a test can also start as `sys.executable`."""
    exports = [f"export {name}={shlex.quote(str(value))}" for name, value in variables.items()]
    script = folder / "python"
    script.write_text(
        "\n".join(["#!/bin/sh", *exports, f'exec {shlex.join(map(str, command))} "$@"\n'])
    )
    script.chmod(0o755)
    return script


def _native(folder: Path, python: str | Path, *requirements: str | Path) -> Path:
    _run(sys.executable, "-m", "uv", "--quiet", "venv", "--python", python, folder / "venv")
    inside = folder / "venv/bin/python"
    _uv_pip("install", "--python", inside, "--requirements", PROJECT, *requirements)
    return _launcher(folder, inside)


def lowest(folder: Path) -> Path:
    """The oldest Python, with each dependency and optional library at its lower bound."""
    python, pins = _conda(folder, "python=3.11") / "bin/python", folder / "pins.txt"
    lowest_bounds = ["--extra", "all", "--resolution", "lowest-direct", "--no-deps"]
    _uv_pip("compile", PROJECT, "--python", python, *lowest_bounds, "--output-file", pins)
    # A later pyparsing warns about the oldest Matplotlib, and the tests of plots allow no warning.
    # The pandas that suits the oldest NumPy cannot read the zones of a later dateutil.
    older = "pyparsing<3.3", "python-dateutil<3"
    return _native(folder, python, *older, "--extra", "test", "--constraints", pins)


def newest(folder: Path) -> Path:
    """The newest Python, with the newest of everything."""
    return _native(folder, _conda(folder, "python") / "bin/python", "--extra", "test")


def free_threaded(folder: Path) -> Path:
    """The newest Python without a GIL."""
    python = _conda(folder, "python-freethreading") / "bin/python"
    return _native(folder, python, *(tool for tool in TEST_TOOLS if tool != "polars"))


def with_numba(version: str, folder: Path) -> Path:
    """This Python, with one release of Numba."""
    return _native(folder, sys.executable, f"numba=={version}.*", "pytest", "scipy")


def with_emulators(folder: Path) -> Path:
    """This Python, if the system has the programs that link and run each target's exports."""
    packages_for = {
        "aarch64-linux-gnu-gcc": "gcc-aarch64-linux-gnu libc6-dev-arm64-cross",
        "arm-none-eabi-gcc": "gcc-arm-none-eabi libnewlib-arm-none-eabi",
        "riscv64-unknown-elf-gcc": "gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf",
        "wasm-ld": "clang lld wasi-libc libclang-rt-dev-wasm32",
        "qemu-aarch64": "qemu-user",
        "qemu-system-arm": "qemu-system-arm",
        "qemu-system-riscv32": "qemu-system-misc",
        "node": "nodejs",
    }
    if missing := [packages_for[program] for program in packages_for if not shutil.which(program)]:
        raise OSError(f"install {' '.join(missing)}")
    return _native(folder, sys.executable, "pytest", "scipy")


def arm(folder: Path) -> Path:
    """Debian's Python for 64-bit Arm, under QEMU."""
    qemu = _unpack_debian(folder / "qemu", "amd64", "qemu-user-static")
    root = _unpack_debian(folder / "root", "arm64", "python3", "libstdc++6", "libgomp1", "tzdata")
    python = (root / "usr/bin/python3").resolve()
    version = python.name.removeprefix("python")
    _install(folder, "--python-platform", "aarch64-manylinux_2_28", "--python-version", version)
    (root / "usr/lib/python3/dist-packages/site.pth").write_text(str(folder / "site"))
    emulator = (qemu / "usr/bin/qemu-aarch64-static", "-cpu", "neoverse-n1", "-L", root)
    return _launcher(folder, *emulator, "-0", folder / "python", python, PYTHONHOME=root / "usr")


def windows(folder: Path) -> Path:
    """conda-forge's Python for Windows, under Wine."""
    root = _unpack_debian(folder / "root", "amd64", "wine", "wine64")
    programs, libraries = root / "usr/lib/wine", root / "usr/lib/x86_64-linux-gnu"
    # Debian's own start-up script, and its marking of zlib as Wine's, assume a real installation.
    shutil.copy(programs / "wineserver64", programs / "wineserver")
    zlib = bytearray((root / "usr/x86_64-w64-mingw32/lib/zlib1.dll").read_bytes())
    zlib[64:96] = b"Wine builtin DLL".ljust(32, b"\0")
    (libraries / "wine/x86_64-windows/zlib1.dll").write_bytes(zlib)

    prefix = _conda(folder, "--platform", "win-64", "python=3.11")
    _install(folder, "--python-platform", "x86_64-pc-windows-msvc", "--python-version", "3.11")
    (prefix / "Lib/site-packages/site.pth").write_text(f"Z:{folder / 'site'}")
    absent = "mscoree,mshtml,winedbg.exe,winemenubuilder.exe="
    microsofts_own = "msvcp140,ucrtbase,vcruntime140,vcruntime140_1=n,b"  # NumPy needs these
    return _launcher(
        folder,
        programs / "wine64",
        prefix / "python.exe",
        LANG="C.UTF-8",
        LD_LIBRARY_PATH=libraries,
        WINEDEBUG="-all",
        WINEDLLOVERRIDES=f"{absent};{microsofts_own}",
        WINELOADER=programs / "wine64",
        WINEPATH=f"Z:{prefix};Z:{prefix / 'Library/bin'}",
        WINEPREFIX=folder / "wine",
    )
