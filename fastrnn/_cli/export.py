"""`fastrnn export`: a saved model as a header and an object file for C."""

import click


@click.argument("saved_model", type=click.Path(exists=True, dir_okay=False))
@click.argument("folder", type=click.Path(file_okay=False))
@click.option("--name", metavar="NAME", default="model", help="A C identifier; model by default.")
@click.option(
    "--target",
    metavar="TARGET",
    default="native",
    help="x86-64, aarch64, cortex-m7, cortex-m4f, cortex-m33, riscv32, wasm32, or by default "
    "native, which is this processor.",
)
def export_command(saved_model: str, folder: str, name: str, target: str) -> None:
    """Write a saved learner or Frozen to FOLDER as NAME.h and NAME.o, for a C program to link.

    The model keeps all that it has learned, and goes on learning there. NAME.layout lets
    fastrnn.export.from_c bring it back.
    """
    from .._saving.snapshots import load
    from ..export import to_c

    try:
        to_c(load(saved_model), folder, name=name, target=target)  # type: ignore[arg-type]
    except RuntimeError as error:
        raise click.ClickException(str(error)) from error
