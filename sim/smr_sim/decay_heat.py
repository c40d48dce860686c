"""The decay heat of a uranium core as eleven groups: each one's decay constant and share of the power."""

import numpy as np

HEAT_DECAY_PER_S = np.array(
    [1.772, 0.5774, 0.06743, 6.214e-3, 4.739e-4, 4.810e-5, 5.344e-6, 5.726e-7, 1.036e-7, 2.959e-8, 7.585e-10]
)
HEAT_SHARES = np.array([299, 825, 1550, 1935, 1165, 645, 231, 164, 85, 43, 57]) * 1e-5
