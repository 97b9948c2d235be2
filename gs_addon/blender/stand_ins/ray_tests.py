"""Shader nodes that tell which rays see a sheet in place of cards, and where in its picture."""

import math
from typing import TYPE_CHECKING

from ...core.arrays import Array
from ...core.camera import Camera
from ..tools.graph import Graph, Value

if TYPE_CHECKING:
    from ...compositing.probes import Probe

# Cards give way to a ray within the first angle of a camera's own. Sheets show up to the second.
CARDS_ANGLE, SHEET_ANGLE = math.radians(8), math.radians(12)


def named(outputs: list[Value], name: str) -> Value:
    return next(value for value in outputs if value.socket.name == name)


class RayTests:
    """Each test is 1 or 0, for the ray that meets the shaded point."""

    def __init__(self, graph: Graph) -> None:
        self._graph, geometry = graph, graph.add("ShaderNodeNewGeometry")
        self._position, self._incoming = named(geometry, "Position"), named(geometry, "Incoming")
        self._path = graph.add("ShaderNodeLightPath")

    def is_specular(self) -> Value:
        return named(self._path, "Is Glossy Ray").math("MAXIMUM", self._is_refracted())

    def is_eye_near_object(self, distance: float) -> Value:
        origin = named(self._graph.add("ShaderNodeObjectInfo"), "Location")
        eye = self._from_camera((0, 0, 0), "POINT")
        return origin.math("DISTANCE", eye).math("LESS_THAN", distance)

    def picture_place(self, camera: Camera) -> Value:
        """Where the scene's camera sees the point, from 0 to 1 within the render's border."""
        left, top, right, bottom = camera.frame
        scale = (right - left) / camera.width, (bottom - top) / camera.height, 0
        offset = left / camera.width, 1 - bottom / camera.height, 0
        window = named(self._graph.add("ShaderNodeTexCoord"), "Window")
        return window.math("MULTIPLY_ADD", scale, offset)

    def passes_glass(self, camera: Camera, angle: float) -> Value:
        """It comes out of glass, and goes on almost as a ray of the scene's camera does."""
        if camera.orthographic:
            way = self._from_camera((0, 0, 1), "VECTOR")
        else:
            way = self._position - self._from_camera((0, 0, 0), "POINT")
        return self._follows(way.math("NORMALIZE"), angle) * self._is_refracted()

    def is_left_to_glass_sheet(self, camera: Camera) -> Value:
        return self.passes_glass(camera, CARDS_ANGLE) * _is_inside(self.picture_place(camera))

    def probe_place(self, probe: "Probe") -> Value:
        """Where a probe sees the point, from 0 to 1."""
        camera = probe.camera
        x, y, z, w = camera.world_to_view
        if camera.rays is not None:
            right, down, ahead = map(self._height, (x, y, z))
            level = (right * right + ahead * ahead).math("SQRT")
            angles = right.math("ARCTAN2", ahead), down.math("ARCTAN2", level)
            place = self._graph.add("ShaderNodeCombineXYZ", *angles)[0]
            return place.math("MULTIPLY_ADD", (0.5 / math.pi, -1 / math.pi, 0), 0.5)
        w = w if camera.orthographic else z
        across = (camera.fx * x + camera.cx * w) / camera.width
        up = w - (camera.fy * y + camera.cy * w) / camera.height
        place = self._graph.add("ShaderNodeCombineXYZ", self._height(across), self._height(up))[0]
        return place / self._height(w)

    def leaves_reflector(self, probe: "Probe", angle: float) -> Value:
        camera = probe.camera
        if probe.plane is None:
            origin = self._incoming * named(self._path, "Ray Length") + self._position
            return origin.math("DISTANCE", tuple(camera.eye)).math("LESS_THAN", probe.radius)
        if camera.orthographic:
            return self._follows(tuple(camera.world_to_view[2, :3]), angle)
        return self._follows((self._position - tuple(camera.eye)).math("NORMALIZE"), angle)

    def is_left_to_probe(self, probe: "Probe") -> Value:
        """It leaves the probe's reflector, and the probe has drawn the splats that are here."""
        if probe.plane is None:
            height = self._position.math("DISTANCE", tuple(probe.camera.eye)) - probe.radius
        else:
            height = self._height(probe.plane)
        is_left = self.leaves_reflector(probe, CARDS_ANGLE) * height.math("GREATER_THAN", 0)
        if probe.camera.rays is None:
            is_left *= _is_inside(self.probe_place(probe), 0.49)  # the sheet fades at its edge
        return is_left

    def _is_refracted(self) -> Value:
        return named(self._path, "Is Transmission Ray")

    def _follows(self, way: object, angle: float) -> Value:
        return self._incoming.dot(way).math("LESS_THAN", -math.cos(angle))

    def _height(self, plane: Array) -> Value:
        return self._position.dot(tuple(plane[:3])) + float(plane[3])

    def _from_camera(self, vector: tuple[int, int, int], kind: str) -> Value:
        spaces = {"convert_from": "CAMERA", "convert_to": "WORLD"}
        return self._graph.add("ShaderNodeVectorTransform", vector, vector_type=kind, **spaces)[0]


def _is_inside(place: Value, half: float = 0.5) -> Value:
    x, y, _ = (place - 0.5).math("ABSOLUTE").xyz()
    return x.math("MAXIMUM", y).math("LESS_THAN", half)
