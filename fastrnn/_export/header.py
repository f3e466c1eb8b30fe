"""The header. The only text of a user's that it holds is the name, which is an identifier."""

import re
import string

from .._models.network_model import NetworkModel
from .caller import DIVERGED, REFUSED
from .targets import TARGETS

_LONGEST_NAME = 63
_KEYWORDS = """
    auto break case char const continue default do double else enum extern float for goto if inline
    int long register restrict return short signed sizeof static struct switch typedef union
    unsigned void volatile while
"""

_HEADER = string.Template("""\
/* A $kind, exported by fastrnn for the target $target. Link with ${name}.o and libm.
 * This header and that object belong together: replace both or neither. */
#ifndef FASTRNN_${name}_H
#define FASTRNN_${name}_H

#include <stddef.h>

/* A linker may accept an object for another processor, and the program would then crash. */
#if !($fits)
#error "${name}.o needs $needs. Compile for that, or export for another target."
#endif

#define ${NAME}_N_INPUTS $n_inputs
#define ${NAME}_N_OUTPUTS $n_outputs

/* The call found an input that is not finite, an infinite target, a label that is no probability,
 * or a weight that is negative or not finite. It has changed nothing, nor written to out. */
#define ${NAME}_REFUSED $refused
/* The model's numbers overflowed, and out is NaN from that row on. Start again with
 * ${name}_init, or from a copy of an earlier state. */
#define ${NAME}_DIVERGED $diverged

#ifdef __cplusplus
extern "C" {
#endif

typedef $real ${name}_real;

/* One stream. It holds no pointers, so a copy of it is a stream of its own.
 * fastrnn.export.from_c makes a model of these bytes, with the help of ${name}.layout. */
typedef union {
$alignment    unsigned char bytes[$state_bytes];
    long long alignment;
} ${name}_state;

/* Makes the state that of the model as it was exported. */
void ${name}_init(${name}_state *state);

/* Starts a new sequence, and keeps what has been learned. */
void ${name}_reset(${name}_state *state);

/* Predicts each row, and then learns from its target. x has rows of ${NAME}_N_INPUTS values,
 * and y and out have rows of ${NAME}_N_OUTPUTS. y may be NULL, or hold NaN for a missing target.
 * Returns 0, or one of the codes above. */
int ${name}_run(${name}_state *state, const ${name}_real *x, const ${name}_real *y,
    ${name}_real *out, size_t rows);

/* The same, with each row's weight in the loss. A row whose weight is 0 teaches nothing. */
int ${name}_run_weighted(${name}_state *state, const ${name}_real *x, const ${name}_real *y,
    const ${name}_real *weights, ${name}_real *out, size_t rows);

/* Predicts one row, and does not move on. If ${name}_run takes that row next, it reuses the work.
 * Returns 0, or one of the codes above. */
int ${name}_predict(${name}_state *state, const ${name}_real *x, ${name}_real *out);

/* Gives state the weights, the scaling and the limits of from, and lets its own sequence go on.
 * Does nothing if from has diverged. No other thread may use either state during the call. */
void ${name}_take_weights(${name}_state *state, const ${name}_state *from);

/* The rows that the stream has gone through, and the wild values that it took as missing. */
long long ${name}_n_rows(const ${name}_state *state);
long long ${name}_n_ignored(const ${name}_state *state);

#ifdef __cplusplus
}
#endif

#endif
""")

# C99 has no word for this. A compiler without these gets 8 bytes, which costs only speed.
_ALIGNMENT = """\
#if defined __GNUC__
    __attribute__((aligned({0})))
#elif defined _MSC_VER
    __declspec(align({0}))
#endif
"""


def check_name(name: object) -> None:
    is_word = isinstance(name, str) and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name)
    if not is_word or name in _KEYWORDS.split() or len(str(name)) > _LONGEST_NAME:
        raise ValueError(
            f"name must be a C identifier, not {name!r}: up to {_LONGEST_NAME} ASCII letters, "
            "digits and underscores, with no digit first, and not a keyword"
        )


def text(model: NetworkModel, name: str, target_name: str, state_bytes: int) -> str:
    target = TARGETS[target_name]
    return _HEADER.substitute(
        name=name,
        NAME=name.upper(),
        kind=type(model).__name__,
        target=target_name,
        fits=" \\\n    && ".join(f"({condition})" for condition in target.conditions) or 1,
        needs=target.needs,
        n_inputs=model.network.n_inputs,
        n_outputs=model.network.n_outputs,
        real={"float32": "float", "float64": "double"}[model.dtype],
        refused=REFUSED,
        diverged=DIVERGED,
        alignment=_ALIGNMENT.format(target.alignment) if target.alignment > 8 else "",
        state_bytes=state_bytes,
    )
