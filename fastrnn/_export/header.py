"""The header. The only text of a user's that it holds is the name, which is an identifier."""

import re
import string

from .caller import DIVERGED, REFUSED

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

#define ${NAME}_N_INPUTS $n_inputs
#define ${NAME}_N_OUTPUTS $n_outputs

/* ${name}_run found an input that is not finite, an infinite target, or a label that is no
 * probability. It has changed nothing, and has not written to out. */
#define ${NAME}_REFUSED $refused
/* The model's numbers overflowed, and out is NaN from that row on. Start again with
 * ${name}_init, or from a copy of an earlier state. */
#define ${NAME}_DIVERGED $diverged

#ifdef __cplusplus
extern "C" {
#endif

typedef $real ${name}_real;

/* One stream. It holds no pointers, so a copy of it is a stream of its own. */
typedef struct {
#ifdef __cplusplus
    alignas($alignment)
#else
    _Alignas($alignment)
#endif
    unsigned char bytes[$state_bytes];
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

#ifdef __cplusplus
}
#endif

#endif
""")


def check_name(name: object) -> None:
    is_word = isinstance(name, str) and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name)
    if not is_word or name in _KEYWORDS.split() or len(str(name)) > _LONGEST_NAME:
        raise ValueError(
            f"name must be a C identifier, not {name!r}: up to {_LONGEST_NAME} ASCII letters, "
            "digits and underscores, with no digit first, and not a keyword"
        )


def text(name: str, kind: str, target: str, dtype: str, **numbers: int) -> str:
    return _HEADER.substitute(
        name=name,
        NAME=name.upper(),
        kind=kind,
        target=target,
        real={"float32": "float", "float64": "double"}[dtype],
        refused=REFUSED,
        diverged=DIVERGED,
        **numbers,
    )
