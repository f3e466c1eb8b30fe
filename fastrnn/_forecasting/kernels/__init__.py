"""The forecaster's stages. A row passes through them in this order.

| Stage | Modules | Job |
|---|---|---|
| Cleaning | `cleaner`, `tolerance`, `precedents` | Tell spikes from shifts, in raw units |
| Scaling | `scaler`, `inputs`, `target`, `lags` | Keep each column's past, at about unit size |
| | `silence` | Stop learning while the inputs and the targets rest |
| Experts | `features`, `least_squares`, `network` | Predict one row |
| | `season`, `periods`, `dead_times` | Find the far lags that matter |
| | `smoothing`, `direct` | Predict later rows |
| Mixing | `mixer`, `committee`, `blend`, `rolling_origin` | Weight the experts by their errors |
| Guarding | `guard`, `extent` | Hold the result to what is plausible, in raw units |
| Uncertainty | `uncertainty` | Put quantiles around it |

`one_step` joins the stages of one step, and `pipeline` joins them all.
"""
