"""A URDF as rigid parts, with its gaps filled in, and the statics of those parts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from sim_models.servo_robot.mechanism import Mechanism
from sim_models.servo_robot.urdf import Array, Shape, Urdf, UrdfJoint, UrdfLink, read

GRAVITY_M_S2 = 9.81

# Assumed, where a URDF is silent.
DENSITY_KG_M3 = 500.0  # a printed part with a servo in it
LEAST_MASS_KG = 0.02  # of a part that moves
LEAST_BASE_KG = 0.5  # of a free base with no mass given
GYRATION_M = 0.02


@dataclass(eq=False)
class RigidPart:
    """Links that are fixed to each other. Its frame is that of the first."""

    joint: UrdfJoint | None  # None for the base
    parent: int
    pose: Array  # in its parent's frame, with the joint at zero
    mass_kg: float = 0.0
    centre_m: Array = field(default_factory=lambda: np.zeros(3))
    inertia: Array = field(default_factory=lambda: np.zeros((3, 3)))
    visuals: list[Shape] = field(default_factory=list)
    collisions: list[Shape] = field(default_factory=list)

    def add(self, mass_kg: float, centre_m: Array, inertia: Array) -> None:
        if mass_kg <= 0:
            return
        total_kg = self.mass_kg + mass_kg
        gap = centre_m - self.centre_m
        apart = self.mass_kg * mass_kg / total_kg * (gap @ gap * np.eye(3) - np.outer(gap, gap))
        self.inertia = self.inertia + inertia + apart
        self.centre_m = self.centre_m + gap * mass_kg / total_kg
        self.mass_kg = total_kg


class Skeleton:
    """`parts` starts with the base, and each comes after its parent."""

    def __init__(self, mechanism: Mechanism) -> None:
        urdf = read(Path(mechanism.urdf), mechanism.attached)
        self.parts = parts = [RigidPart(None, -1, np.eye(4))]
        places = {urdf.root: (0, np.eye(4))}  # each link's part, and its pose there
        for joint in urdf.joints.values():
            parent, pose = places[joint.parent]
            pose = pose @ joint.pose
            if joint.type == "fixed" or joint.name in mechanism.locked:
                places[joint.child] = (parent, pose @ _motion(joint, _start(joint))[0])
            else:
                places[joint.child] = (len(parts), np.eye(4))
                parts.append(RigidPart(joint, parent, pose))
        for name, (index, pose) in places.items():
            _merge(urdf.links[name], pose, parts[index])
        for index, part in enumerate(parts):
            if not part.mass_kg:
                ends = [child.pose[:3, 3] / 2 for child in parts if child.parent == index]
                centre_m = np.mean(ends, axis=0) if ends else np.zeros(3)
                mass_kg = LEAST_MASS_KG if index else LEAST_BASE_KG
                part.add(mass_kg, centre_m, mass_kg * GYRATION_M**2 * np.eye(3))

        self.index = {part.joint.name: at for at, part in enumerate(parts) if part.joint}
        self.driven = [self.index[joint.urdf_name] for joint in mechanism.joints]
        tool = mechanism.tool or _farthest(urdf)
        self.tool_part, pose = places[tool]
        self.tool_m = pose[:3, :3] @ _centre(urdf.links[tool]) + pose[:3, 3]

    @property
    def mass_kg(self) -> float:
        return sum(part.mass_kg for part in self.parts)

    def positions(self, angles: Sequence[float] | Array) -> Array:
        """Give every part's joint position, from rows of the driven joints' angles."""
        rows = np.atleast_2d(angles)
        positions = np.zeros((len(rows), len(self.parts)))
        positions[:] = [_start(part.joint) if part.joint else 0.0 for part in self.parts]
        positions[:, self.driven] = rows
        for follower, (leader, multiplier, offset) in self.mimics().items():
            positions[:, follower] = multiplier * positions[:, leader] + offset
        return positions

    def mimics(self) -> dict[int, tuple[int, float, float]]:
        """Give each part that follows another: the leader of its chain, a multiplier, an offset."""
        found = {}
        for index, part in enumerate(self.parts):
            leader, multiplier, offset = index, 1.0, 0.0
            while (joint := self.parts[leader].joint) and joint.mimic and part.joint:
                name, factor, shift = joint.mimic
                leader = self.index[name]
                multiplier, offset = multiplier * factor, offset + multiplier * shift
                found[index] = (leader, multiplier, offset)
        return found

    def frames(self, angles: Sequence[float] | Array) -> list[Array]:
        """Give each part's pose in the base's frame, as rows x 4 x 4."""
        positions = self.positions(angles)
        frames = [np.broadcast_to(np.eye(4), (len(positions), 4, 4))]
        for part, position in zip(self.parts[1:], positions.T[1:], strict=True):
            assert part.joint
            frames.append(frames[part.parent] @ part.pose @ _motion(part.joint, position))
        return frames

    def holding_nm(self, angles: Sequence[float] | Array) -> tuple[Array, Array]:
        """Give the torques that hold each row of angles still: for the robot's own weight, and
        for each kilogram at the tool. Both are rows x driven joints."""
        frames = self.frames(angles)
        # For each part, with all that hangs from it: the mass, and its first moment.
        masses = [part.mass_kg for part in self.parts]
        moments = [
            part.mass_kg * (frame[:, :3, :3] @ part.centre_m + frame[:, :3, 3])
            for part, frame in zip(self.parts, frames, strict=True)
        ]
        carrying = {self.tool_part}
        for index in range(len(self.parts) - 1, 0, -1):
            parent = self.parts[index].parent
            masses[parent] += masses[index]
            moments[parent] = moments[parent] + moments[index]
            if index in carrying:
                carrying.add(parent)
        tool = frames[self.tool_part][:, :3, :3] @ self.tool_m + frames[self.tool_part][:, :3, 3]
        own, carried = np.zeros((2, len(tool), len(self.driven)))
        for column, index in enumerate(self.driven):
            joint, frame = self.parts[index].joint, frames[index]
            assert joint
            axis, origin = frame[:, :3, :3] @ joint.axis, frame[:, :3, 3]
            levers = (
                moments[index] - masses[index] * origin,
                (tool - origin) * (index in carrying),
            )
            for torques, lever in zip((own, carried), levers, strict=True):
                torques[:, column] = axis[:, 0] * lever[:, 1] - axis[:, 1] * lever[:, 0]
        return GRAVITY_M_S2 * own, GRAVITY_M_S2 * carried


def _start(joint: UrdfJoint) -> float:
    """Give where a joint with no servo starts: at zero, or else at the limit that is nearest."""
    low, high = joint.limits or (0.0, 0.0)
    return min(max(0.0, low), high) if low <= high else 0.0


def _motion(joint: UrdfJoint, positions: float | Array) -> Array:
    amounts = np.atleast_1d(positions)[:, None, None]
    motion = np.tile(np.eye(4), (len(amounts), 1, 1))
    if joint.type == "prismatic":
        motion[:, :3, 3] = amounts[:, 0] * joint.axis
    else:
        x, y, z = joint.axis
        cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
        motion[:, :3, :3] += np.sin(amounts) * cross + (1 - np.cos(amounts)) * (cross @ cross)
    return motion


def _solids(link: UrdfLink) -> list[Shape]:
    return [shape for shape in link.collisions or link.visuals if not shape.mesh]


def _sides(shape: Shape) -> tuple[float, ...]:
    """Give the sides of the box that holds a shape."""
    across = 2 * shape.size[0]
    if shape.kind == "box":
        return shape.size
    return (across, across, across if shape.kind == "sphere" else shape.size[1])


def _centre(link: UrdfLink) -> Array:
    if link.centre_m is not None:
        return link.centre_m
    places = [shape.pose[:3, 3] for shape in _solids(link)] or [np.zeros(3)]
    return np.asarray(np.mean(places, axis=0))


def _merge(link: UrdfLink, pose: Array, part: RigidPart) -> None:
    """Add a link's shapes and its mass, which is estimated from its shapes if it is not given."""
    part.visuals += [replace(shape, pose=pose @ shape.pose) for shape in link.visuals]
    part.collisions += [replace(shape, pose=pose @ shape.pose) for shape in link.collisions]
    sides = np.array([_sides(shape) for shape in _solids(link)]).reshape(-1, 3)
    mass_kg = DENSITY_KG_M3 * sides.prod(axis=1).sum() if link.mass_kg is None else link.mass_kg
    gyration_m2 = max(GYRATION_M**2, (sides**2).sum(axis=1).max(initial=0.0) / 18)
    inertia = mass_kg * gyration_m2 * np.eye(3) if link.inertia is None else link.inertia
    turn = pose[:3, :3]
    part.add(mass_kg, turn @ _centre(link) + pose[:3, 3], turn @ inertia @ turn.T)


def _farthest(urdf: Urdf) -> str:
    """Give the link at the end of the longest limb, a fixed one for choice. Wheels are no limbs."""
    ranks = {urdf.root: (0, 0, True)}  # joints with limits on the way, all joints, and fixed
    for joint in urdf.joints.values():
        if joint.parent in ranks and joint.type != "continuous":
            hinges, depth, _ = ranks[joint.parent]
            ranks[joint.child] = (
                hinges + (joint.type != "fixed"),
                depth + 1,
                joint.type == "fixed",
            )
    limbs = [name for name, (hinges, _, _) in ranks.items() if hinges]
    return max(limbs, key=lambda name: ranks[name][1:], default=urdf.root)
