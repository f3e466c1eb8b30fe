/* Takes the rows in rows.h through the model in net.h, and prints each answer.
 * The first half goes in one call and the second row by row, with a reset between them. */
#include <stdio.h>
#include <string.h>

#include "net.h"
#include "rows.h"

static net_state state, copy;
static net_real out[N_ROWS * NET_N_OUTPUTS];

int main(void) {
    memset(&state, 0xff, sizeof state);
    net_init(&state);
    if (net_run(&state, X, Y, out, N_ROWS / 2)) return 1;
    net_reset(&state);
    copy = state;
    memset(&state, 0xff, sizeof state);
    for (size_t row = N_ROWS / 2; row < N_ROWS; row++) {
        size_t i = row * NET_N_INPUTS, o = row * NET_N_OUTPUTS;
        if (net_run(&copy, X + i, Y + o, out + o, 1)) return 2;
    }
    for (size_t i = 0; i < N_ROWS * NET_N_OUTPUTS; i++) printf("%.17g\n", (double)out[i]);
    return 0;
}
