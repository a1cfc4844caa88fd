"""The commands that install what suits this machine, and what is wrong with the packages that it has."""

from __future__ import annotations

import platform
import re
from importlib import metadata
from pathlib import Path

from trtlab.capture.shared.driver import Driver

_PACKAGES = {"tensorrt": "tensorrt", "rtx": "tensorrt-rtx"}
#: The versions of cuda-bindings for each major version of CUDA that there are builds for.
_CUDA_BINDINGS = {12: '"cuda-bindings>=12.8,<13"', 13: '"cuda-bindings>=13,<14"'}
_CUPTI = {12: "nvidia-cuda-cupti-cu12", 13: "nvidia-cuda-cupti"}
#: It finds CUPTI.
_PATHFINDER = '"cuda-pathfinder>=1.4.1"'
_ON_JETSON = (
    "use JetPack's own TensorRT, since pip has none for Jetson: run `sudo apt install nvidia-jetpack`, and "
    "make the environment with `/usr/bin/python3 -m venv --system-site-packages`"
)


def is_jetson() -> bool:
    return "tegra" in platform.release() or Path("/etc/nv_tegra_release").exists()


def cuda_bindings_command(driver: Driver) -> str:
    major = _suitable_cuda(driver)
    if major is None:
        return "`pip install cuda-bindings`"
    return f"`pip install {_CUDA_BINDINGS[major]}`"


def how_to_install(backend: str, driver: Driver, version: str | None = None) -> str:
    """A clause that tells the user how to get a runtime for this driver, such as "run `pip install …`"."""
    if is_jetson():
        return _ON_JETSON
    package = _PACKAGES[backend]
    major = _suitable_cuda(driver)
    if major is None:
        return f"run `pip install {package} cuda-bindings`"
    requirement = f"{package}-cu{major}"
    if version is not None:
        requirement += f"=={version}"
    advice = f"run `pip install {requirement} {_CUDA_BINDINGS[major]}`"
    if _driver_major(driver) < major:
        return f"update the driver to one for CUDA {major}, and {advice}"
    return advice


def how_to_install_cupti(driver: Driver) -> str:
    if is_jetson():
        return f"run `sudo apt install nvidia-jetpack` and `pip install {_PATHFINDER}`"
    package = _CUPTI[_suitable_cuda(driver) or max(_CUPTI)]
    return f"run `pip install {package} {_PATHFINDER}`"


def how_to_replace(backend: str, driver: Driver) -> str:
    """Like `how_to_install`, but the installed build goes first, since all builds share their folders.

    The version stays the same, so that the user's engines still load.
    """
    pattern = re.compile(rf"{_PACKAGES[backend]}(-cu\d+)?(-libs|-bindings)?")
    versions = {name: found.version for name, found in _distributions() if pattern.fullmatch(name)}
    if not versions:
        return how_to_install(backend, driver)
    cuda_builds = [version for name, version in versions.items() if "-cu" in name]
    install = how_to_install(backend, driver, next(iter(cuda_builds), None))
    return f"run `pip uninstall -y {' '.join(sorted(versions))}`, and then {install}"


def too_new_cuda(backend: str, module_file: str, driver: Driver) -> int | None:
    """The CUDA that pip's build of an imported runtime needs, if that is too new for the driver."""
    # Every worker asks this, and folders' names are much quicker to read than packages' metadata.
    pattern = re.compile(rf"{_PACKAGES[backend]}-cu(\d+)-")
    site_packages = Path(module_file).parent.parent
    folders = site_packages.glob("tensorrt*.dist-info")
    matches = [pattern.match(folder.name.replace("_", "-")) for folder in folders]
    majors = [int(match[1]) for match in matches if match]
    if driver.cuda is None or not majors or min(majors) <= _driver_major(driver):
        return None
    return min(majors)


def onnxruntime_fault() -> str | None:
    """What is wrong with the packages that hold the `onnxruntime` module, and how to mend it."""
    flavours = {name: found for name, found in _distributions() if _holds_onnxruntime(name, found)}
    if not flavours:
        return None
    kept = min(flavours, key=lambda name: (name == "onnxruntime", name != "onnxruntime-gpu", name))
    reinstall = (
        f"`pip install --force-reinstall --no-deps {kept}=={flavours[kept].version}`, "
        "with the index or wheel that it came from"
    )
    if len(flavours) == 1:
        if Path(str(flavours[kept].locate_file("onnxruntime/__init__.py"))).exists():
            return None
        return f"{kept} has lost its files, as when another flavour is uninstalled. Run {reinstall}."
    removed = sorted(flavours.keys() - {kept})
    return (
        f"{' and '.join(sorted(flavours))} hold the same module, so one has replaced the other, and GPU "
        f"providers may be gone. trtlab works with any one. To keep {kept}, run "
        f"`pip uninstall -y {' '.join(removed)}`, and then {reinstall}."
    )


def _holds_onnxruntime(name: str, distribution: metadata.Distribution) -> bool:
    """Add-ons such as onnxruntime-genai have modules of their own. `files` would omit files that are gone."""
    if not name.startswith(("onnxruntime", "ort-")):
        return False
    record = distribution.read_text("RECORD") or ""
    return any(line.startswith("onnxruntime/__init__.py,") for line in record.splitlines())


def _distributions() -> list[tuple[str, metadata.Distribution]]:
    """The installed distributions, each with its name as pip spells it."""
    return [((each.name or "").lower().replace("_", "-"), each) for each in metadata.distributions()]


def _driver_major(driver: Driver) -> int:
    return int((driver.cuda or "0").partition(".")[0])


def _suitable_cuda(driver: Driver) -> int | None:
    """The major version of CUDA to install for. A driver also runs builds for earlier ones."""
    if driver.cuda is None:
        return None
    return min(max(_driver_major(driver), min(_CUDA_BINDINGS)), max(_CUDA_BINDINGS))
