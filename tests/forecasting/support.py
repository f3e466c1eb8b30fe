"""Models that several files of tests compare with."""

import fastrnn as fr


def without_network(n_inputs):
    header, _ = fr.Forecaster(n_inputs)._snapshot()
    header["recipe"] = header["recipe"] | {"has_network": False}
    return fr.Forecaster._from_header(header)
