"""`loupe prune`: choose runs, then delete them or their content permanently."""

from loupe_core.pruning.choosing import PrunePlan, plan_prune, split_attributes
from loupe_core.pruning.deleting import Pruned, prepare, prune

__all__ = ["PrunePlan", "Pruned", "plan_prune", "prepare", "prune", "split_attributes"]
