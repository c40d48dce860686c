import sys
import zipfile

from smr_tools.deploy.wheels import TargetPlatform, download_requirements

OURS = "{}.{}".format(*sys.version_info)


def wheel(folder, name, *requirements):
    folder.mkdir(exist_ok=True)
    path = folder / f"{name}-1.0-py3-none-any.whl"
    lines = ["Metadata-Version: 2.1", f"Name: {name}", "Version: 1.0", "Provides-Extra: serial"]
    lines += [f"Requires-Dist: {requirement}" for requirement in requirements]
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{name}-1.0.dist-info/METADATA", "\n".join(lines))
        archive.writestr(f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any")
    return path


def test_conditions_on_requirements_are_decided_for_the_box_and_not_for_this_machine(tmp_path):
    index = tmp_path / "index"
    wheel(index, "link", 'backport; python_version == "3.9"', f'only_here; python_version == "{OURS}"')
    wheel(index, "backport", "bus[serial]")
    wheel(index, "bus", 'uart; extra == "serial"', 'unwanted; extra == "other"')
    for name in ("only_here", "uart", "unwanted"):
        wheel(index, name)
    product, box = wheel(tmp_path / "wheels", "product", "link"), TargetPlatform("aarch64", "3.9")
    download_requirements(product, box, [*box.pip_options(), "--no-index", f"--find-links={index}"])
    names = {path.name.partition("-")[0] for path in product.parent.iterdir()}
    assert names == {"product", "link", "backport", "bus", "uart"}
