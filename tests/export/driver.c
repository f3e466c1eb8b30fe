/* Takes the rows in rows.h through the model in net.h. The first half goes in one call. After a
 * reset, each row of the second is predicted and then learned with its weight.
 * Prints three lines: the answers, the counts, and the bytes of the state. */
#include <stdio.h>
#include <string.h>

#include "net.h"
#include "rows.h"

static net_state state, copy;
static net_real out[N_ROWS * NET_N_OUTPUTS], foreseen[NET_N_OUTPUTS];

int main(void) {
    memset(&state, 0xff, sizeof state);
    net_init(&state);
    if (net_run(&state, X, Y, out, N_ROWS / 2)) return 1;
    net_reset(&state);
    copy = state;
    memset(&state, 0xff, sizeof state);
    for (size_t row = N_ROWS / 2; row < N_ROWS; row++) {
        size_t i = row * NET_N_INPUTS, o = row * NET_N_OUTPUTS;
        if (net_predict(&copy, X + i, foreseen)) return 2;
        if (net_run_weighted(&copy, X + i, Y + o, WEIGHTS + row, out + o, 1)) return 3;
        if (memcmp(foreseen, out + o, sizeof foreseen)) return 4;
    }
    for (size_t i = 0; i < N_ROWS * NET_N_OUTPUTS; i++) printf("%.17g ", (double)out[i]);
    printf("\n%.0f %.0f\n", (double)net_n_rows(&copy), (double)net_n_ignored(&copy));
    for (size_t i = 0; i < sizeof copy; i++) printf("%02x", copy.bytes[i]);
    printf("\n");
    return 0;
}
