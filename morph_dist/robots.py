"""What a user needs to describe a robot's task."""

from morph_dist.worlds.robot.scene import Scene, World
from morph_dist.worlds.robot.task import Event, Eyes, Rate, RobotTask, Signal

__all__ = ["Event", "Eyes", "Rate", "RobotTask", "Scene", "Signal", "World"]
