"""How far the model's peak clad temperature is from experiments that it was not tuned to."""

RBHT_8009_PEAK_K = 1117.6
RBHT_8009_ELEVATION_M = 2.69

# Model minus measurement, as `python -m benchmarks feba` prints them.
# Each FEBA test was left out of its own tuning.
FEBA_PEAK_ERRORS_K = (-16.3, -12.9, -18.1, 11.0)
RBHT_8009_PEAK_ERROR_K = 60.2

PEAK_ERRORS_K = (*FEBA_PEAK_ERRORS_K, RBHT_8009_PEAK_ERROR_K)
PEAK_ERRORS_SOURCE = "the peaks of four left-out FEBA tests and of RBHT 8009"
