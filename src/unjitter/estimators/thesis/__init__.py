"""The three procedures of Nogami (1975), as settings that can be given as `method=`."""

from unjitter.estimators.thesis.assumptions import check_order
from unjitter.estimators.thesis.one_stage_estimators import OneStage, Phi, ThetaT
from unjitter.estimators.thesis.two_stage import TwoStage, TwoStagePosterior

__all__ = ["OneStage", "Phi", "ThetaT", "TwoStage", "TwoStagePosterior", "check_order"]
