"""The former place of `smr_sim.missions`."""

from smr_sim.missions import Mission, Recording, accident_mission, random_mission, record_mission

__all__ = ["Mission", "Recording", "accident_mission", "random_mission", "record_mission"]
