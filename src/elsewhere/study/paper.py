"""Figures from El-Hay, Reps and Yanover (2025), doi 10.1038/s41746-024-01414-z."""

from dataclasses import dataclass

OUTCOMES = ("seizure", "diarrhea", "fracture", "gi_bleed", "insomnia")
AGE_BANDS = ((0, 19), (20, 64), (65, 99))
ERROR_95TH_PERCENTILES = {"auroc": 0.03, "calibration_in_the_large": 0.08, "brier": 0.0002, "scaled_brier": 0.07}


@dataclass(frozen=True)
class Database:
    """A column of the paper's Table 1. `cases` and `rates` follow `OUTCOMES`, among patients with no prior outcome."""

    size: int
    female: int
    ages: tuple[int, int, int]
    cases: tuple[int, ...]
    rates: tuple[float, ...]


CCAE = Database(
    2_365_324, 1_622_351, (293_704, 2_055_921, 15_699),
    (9058, 54_302, 9772, 8172, 77_754), (0.005, 0.035, 0.006, 0.005, 0.052),
)  # fmt: skip
MDCD = Database(
    660_158, 478_848, (197_335, 442_793, 20_030),
    (6515, 23_310, 4407, 5700, 30_201), (0.014, 0.057, 0.009, 0.012, 0.073),
)  # fmt: skip
MDCR = Database(
    205_789, 138_089, (0, 5760, 200_029),
    (1778, 7218, 4281, 3304, 6950), (0.012, 0.057, 0.031, 0.023, 0.055),
)  # fmt: skip
OPTUM_EHR = Database(
    3_309_284, 2_297_254, (273_708, 2_353_756, 681_820),
    (18_597, 86_972, 20_655, 21_291, 114_422), (0.008, 0.04, 0.009, 0.009, 0.055),
)  # fmt: skip
CLINFORMATICS = Database(
    1_678_579, 1_133_229, (133_891, 1_035_538, 509_150),
    (9341, 50_622, 16_618, 12_775, 64_778), (0.008, 0.047, 0.014, 0.01, 0.065),
)  # fmt: skip
