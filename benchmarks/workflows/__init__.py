"""Every feature, in the order of an artist's work, once for each interface that has it.

A workflow yields the name of a step and the work to time. What it does between steps is not timed.
Importing this package loads neither gs_addon nor bpy.
"""

from .operators import operators
from .scene import effects, exports, lighting, repairs, surroundings
from .scripts import commands, export_commands, functions, repair_functions
from .viewport import viewport

_IN_BLENDER = operators, surroundings, lighting, repairs, effects, exports, viewport
_WITHOUT = functions, repair_functions, commands, export_commands
WORKFLOWS = {workflow.__name__: workflow for workflow in (*_IN_BLENDER, *_WITHOUT)}
