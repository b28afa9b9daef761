"""Reading a URDF file as people have it, with no PyBullet.

What is merely missing (meshes, inertia, limits) is left for later stages to fill in. What is wrong
raises `ValueError`, naming the link or the joint.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, fromstring

import numpy as np
from numpy.typing import NDArray

MAX_FILE_BYTES = 8_000_000
MAX_LINKS = 2000
MESH_SUFFIXES = (".stl", ".obj", ".dae")  # those that PyBullet reads
JOINT_TYPES = ("revolute", "continuous", "prismatic", "fixed", "floating", "planar", "spherical")

_OPTENV = re.compile(rb"\$\(optenv \w+ ([^()$]*)\)")  # left over from xacro; its default is taken

Array = NDArray[np.float64]
X_AXIS = np.array([1.0, 0.0, 0.0])


@dataclass(frozen=True, eq=False)
class Shape:
    kind: str  # box, cylinder, capsule, sphere or mesh
    size: tuple[float, ...]  # a box's sides; a radius, then a length; or a mesh's scale
    pose: Array  # 4 x 4, in its link's frame
    mesh: Path | None = None
    rgba: tuple[float, ...] | None = None


@dataclass(frozen=True, eq=False)
class UrdfLink:
    name: str
    mass_kg: float | None
    centre_m: Array | None
    inertia: Array | None  # 3 x 3, about the centre, along the link's axes
    visuals: tuple[Shape, ...]  # less any mesh that was not found
    collisions: tuple[Shape, ...]


@dataclass(frozen=True, eq=False)
class UrdfJoint:
    name: str
    type: str
    parent: str
    child: str
    pose: Array  # of the child's frame in the parent's, at zero
    axis: Array
    limits: tuple[float, float] | None
    mimic: tuple[str, float, float] | None  # another joint, a multiplier and an offset


@dataclass(frozen=True, eq=False)
class Urdf:
    name: str
    root: str
    links: dict[str, UrdfLink]
    joints: dict[str, UrdfJoint]  # from the root outward, one limb after another


class Attachment(NamedTuple):
    """Another URDF, whose root is fixed to a link of this one, and whose names get a prefix."""

    urdf: str
    link: str
    prefix: str


def read(path: Path, attached: Sequence[Attachment] = ()) -> Urdf:
    urdf = _read(path)
    links, joints = dict(urdf.links), {}
    for other_path, link, prefix in attached:
        other = _read(Path(other_path))
        bolt = UrdfJoint(prefix, "fixed", link, prefix + other.root, np.eye(4), X_AXIS, None, None)
        joints[bolt.name] = bolt
        links |= {prefix + name: each for name, each in other.links.items()}
        for joint in other.joints.values():
            names = {key: prefix + getattr(joint, key) for key in ("name", "parent", "child")}
            joints[names["name"]] = replace(joint, **names)
    root, ordered = _tree(links, joints | urdf.joints)
    return Urdf(urdf.name, root, links, ordered)


def _read(path: Path) -> Urdf:
    robot = _robot(path)
    colours = {
        material.get("name"): _numbers(colour, "rgba", (1.0,) * 4)
        for material in robot.iter("material")
        if (colour := material.find("color")) is not None
    }
    links: dict[str, UrdfLink] = {}
    joints: dict[str, UrdfJoint] = {}
    if len(robot.findall("link")) > MAX_LINKS:
        raise ValueError(f"has more than the limit of {MAX_LINKS:,} links")
    for element in robot:
        if element.tag not in ("link", "joint"):
            continue
        if not (name := element.get("name")):
            raise ValueError(f"a <{element.tag}> has no name")
        if name in (links if element.tag == "link" else joints):
            raise ValueError(f"two {element.tag}s are named {name!r}")
        try:
            if element.tag == "link":
                links[name] = _link(element, name, path.parent, colours)
            else:
                joints[name] = _joint(element, name)
        except ValueError as error:
            raise ValueError(f"{element.tag} {name!r}: {error}") from None
    root, ordered = _tree(links, joints)
    return Urdf(robot.get("name") or path.stem, root, links, ordered)


def _robot(path: Path) -> Element:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ValueError(error.strerror) from None
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"larger than the limit of {MAX_FILE_BYTES:,} bytes")
    name = path.name.removesuffix(".xacro").removesuffix(".urdf")
    expand = (
        "this is a xacro file, which must be expanded first: "
        f"`pip install xacro`, then `xacro {path.name} > {name}-expanded.urdf`"
    )
    try:
        text = b"".join(data.rpartition(b"</robot>")[:2]) or data  # some files end in stray bytes
        robot = fromstring(_OPTENV.sub(rb"\1", text.lstrip()))
    except (ParseError, LookupError) as error:
        raise ValueError(expand if b"<xacro:" in data else f"not valid XML: {error}") from None
    for element in robot.iter():
        namespace, _, element.tag = element.tag.rpartition("}")
        if "xacro" in namespace or any("${" in value for value in element.attrib.values()):
            raise ValueError(expand)
    if robot.tag != "robot":
        raise ValueError(f"not a URDF, which starts with <robot>; this starts with <{robot.tag}>")
    return robot


def _numbers(element: Element | None, key: str, default: tuple[float, ...]) -> tuple[float, ...]:
    if element is None or not (text := element.get(key, "").strip()):
        return default
    try:
        numbers = tuple(map(float, text.replace(", ", " ").split()))
    except ValueError:
        numbers = ()
    if len(numbers) != len(default) or not all(map(math.isfinite, numbers)):
        wanted = "a number" if len(default) == 1 else f"{len(default)} numbers"
        raise ValueError(f"<{element.tag}> has {key}={text!r:.60}, which should be {wanted}")
    return numbers


def _number(element: Element | None, key: str, default: float = 0.0) -> float:
    return _numbers(element, key, (default,))[0]


def _pose(element: Element) -> Array:
    origin = element.find("origin")
    angles = _numbers(origin, "rpy", (0.0, 0.0, 0.0))
    (cr, cp, cy), (sr, sp, sy) = np.cos(angles), np.sin(angles)
    x, y, z = _numbers(origin, "xyz", (0.0, 0.0, 0.0))
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr, x],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr, y],
            [-sp, cp * sr, cp * cr, z],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def _link(
    element: Element, name: str, folder: Path, colours: dict[str | None, tuple[float, ...]]
) -> UrdfLink:
    mass_kg = centre_m = inertia = None
    if (inertial := element.find("inertial")) is not None:
        if (mass_kg := _number(inertial.find("mass"), "value")) < 0:
            raise ValueError(f"its mass is {mass_kg:g} kg")
        pose, moments = _pose(inertial), inertial.find("inertia")
        keys = ("ixx", "ixy", "ixz", "ixy", "iyy", "iyz", "ixz", "iyz", "izz")
        tensor = np.reshape([_number(moments, key) for key in keys], (3, 3))
        centre_m = pose[:3, 3]
        if np.linalg.eigvalsh(tensor)[0] > 0:
            inertia = pose[:3, :3] @ tensor @ pose[:3, :3].T
    visuals, collisions = (
        tuple(_shapes(element.findall(tag), folder, colours)) for tag in ("visual", "collision")
    )
    return UrdfLink(name, mass_kg, centre_m, inertia, visuals, collisions)


def _shapes(
    elements: list[Element], folder: Path, colours: dict[str | None, tuple[float, ...]]
) -> Iterator[Shape]:
    for element in elements:
        if (geometry := element.find("geometry/*")) is None:
            continue
        rgba = mesh = None
        if (material := element.find("material")) is not None:
            own = material.find("color")
            rgba = colours.get(material.get("name"))
            rgba = rgba if own is None else _numbers(own, "rgba", (1.0,) * 4)
        if geometry.tag == "box":
            size = _numbers(geometry, "size", (0.0, 0.0, 0.0))
        elif geometry.tag in ("cylinder", "capsule"):
            size = (_number(geometry, "radius"), _number(geometry, "length"))
        elif geometry.tag == "sphere":
            size = (_number(geometry, "radius"),)
        elif geometry.tag == "mesh" and (mesh := _find(geometry.get("filename", ""), folder)):
            uniform = len(geometry.get("scale", "").split()) == 1
            size = _numbers(geometry, "scale", (1.0,) * (1 if uniform else 3))
            size *= 3 if uniform else 1
        else:
            continue
        if mesh or min(size) > 0:
            yield Shape(geometry.tag, size, _pose(element), mesh, rgba)


def _find(name: str, folder: Path) -> Path | None:
    """Find a mesh. A `package://` path is tried from each folder above the URDF."""
    scheme, _, rest = name.replace("\\", "/").rpartition("://")
    path = Path(rest)
    if path.suffix.lower() not in MESH_SUFFIXES:
        return None
    in_package = Path(*path.parts[1:]) if scheme else path
    folder = folder.resolve()
    places = [above / tail for above in (folder, *folder.parents) for tail in (path, in_package)]
    places += [folder / path.name, folder / "meshes" / path.name]
    try:
        return next((place for place in places if place.is_file()), None)
    except OSError:
        return None


def _joint(element: Element, name: str) -> UrdfJoint:
    kind = element.get("type", "").strip().lower()
    if kind not in JOINT_TYPES:
        raise ValueError(f"its type is {kind!r}, and a URDF has {', '.join(JOINT_TYPES[:-1])}")
    ends = []
    for tag in ("parent", "child"):
        if (end := element.find(tag)) is None or not (link := end.get("link")):
            raise ValueError(f"it names no {tag} link")
        ends.append(link)
    axis = X_AXIS
    limits = mimic = None
    if kind in ("revolute", "continuous", "prismatic"):
        axis = np.array(_numbers(element.find("axis"), "xyz", (1.0, 0.0, 0.0)))
        if not axis.any():
            raise ValueError("its axis is 0 0 0")
        limit = element.find("limit")
        if kind != "continuous" and limit is not None and {"lower", "upper"} & set(limit.keys()):
            limits = (_number(limit, "lower"), _number(limit, "upper"))
        if (other := element.find("mimic")) is not None:
            factors = (_number(other, "multiplier", 1.0), _number(other, "offset"))
            mimic = (other.get("joint", ""), *factors)
    unit = axis / np.linalg.norm(axis)
    return UrdfJoint(name, kind, ends[0], ends[1], _pose(element), unit, limits, mimic)


def _tree(
    links: dict[str, UrdfLink], joints: dict[str, UrdfJoint]
) -> tuple[str, dict[str, UrdfJoint]]:
    """Give the root link, and the joints depth first."""
    if not links:
        raise ValueError("has no links")
    above: dict[str, str] = {}
    below: dict[str, list[UrdfJoint]] = {name: [] for name in links}
    for joint in joints.values():
        for link in (joint.parent, joint.child):
            if link not in links:
                raise ValueError(f"joint {joint.name!r}: there is no link {link!r}")
        if joint.child in above:
            raise ValueError(
                f"joint {joint.name!r} closes a loop: link {joint.child!r} already hangs from "
                f"joint {above[joint.child]!r}, and a URDF must be a tree"
            )
        if joint.mimic and joint.mimic[0] not in joints:
            raise ValueError(f"joint {joint.name!r} mimics {joint.mimic[0]!r}, which is no joint")
        above[joint.child] = joint.name
        below[joint.parent].append(joint)
    roots = [name for name in links if name not in above and (below[name] or not joints)]
    if len(roots) > 1 and joints:
        raise ValueError(f"no joint connects links {roots[0]!r} and {roots[1]!r}")
    ordered: dict[str, UrdfJoint] = {}
    waiting = below[roots[0]][::-1] if roots else []
    while waiting:
        joint = waiting.pop()
        ordered[joint.name] = joint
        waiting += below[joint.child][::-1]
    if lost := [name for name in joints if name not in ordered]:
        raise ValueError(f"joint {lost[0]!r} closes a loop, and a URDF must be a tree")
    return roots[0], ordered
