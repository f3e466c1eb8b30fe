"""WOGD against Adam, RMSProp and SGD on the elevators data, with the WOGD paper's settings.

    python examples/elevators.py elevators.csv

The data is OpenML's set 216 (https://www.openml.org/d/216), as a CSV file with the target last.
That copy is in time order; the paper used the rows shuffled (see docs/reproduction.md).
"""

import _wogd
import pandas as pd
from _common import make_output_folder, new_figure, new_parser, save
from _tables import csv_file

import fastrnn as fr


def main(arguments: list[str] | None = None) -> None:
    parser = new_parser(__doc__, seeds=10, rows=None)
    parser.add_argument("csv", type=csv_file, help="the elevators data")
    options = parser.parse_args(arguments)
    make_output_folder(parser, options.output)

    experiment = _wogd.elevators(options.csv, options.rows, options.seeds)
    predicted = experiment.compare()
    experiment.print_errors("error of the z-scored target", predicted)

    figure, (curves, detail) = new_figure(["Learning curves", "WOGD's last 100 rows"], n_columns=2)
    experiment.draw_errors(predicted, curves)
    fr.plot.predictions(pd.Series(experiment.y).tail(100), predicted["WOGD"][0, -100:], ax=detail)
    save(figure, options.output / "elevators.png")


if __name__ == "__main__":
    main()
