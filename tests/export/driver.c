/* Takes the rows in rows.h through the model in net.h. The first half goes in one call. After a
 * reset, each row of the second is predicted and then learned with its weight.
 * Prints four lines: the answers, the counts, the bytes of the state, and those of a new state
 * that has taken its weights. */
#include <stdio.h>
#include <string.h>

#include "net.h"
#include "rows.h"

static net_state state, copy;
static net_real out[N_ROWS * NET_N_OUTPUTS], foreseen[NET_N_OUTPUTS];

/* A mode that would spoil the answers, with no exception flag raised. */
#if defined __thumb__
static void round_to_zero(int on) { __builtin_arm_set_fpscr(on ? 3u << 22 : 0); }
static int is_as_it_was(void) { return (__builtin_arm_get_fpscr() & 0xFFFFFFF) == 3u << 22; }
#elif defined __linux__
#include <fenv.h>
static void round_to_zero(int on) {
    fesetround(on ? FE_TOWARDZERO : FE_TONEAREST);
    feclearexcept(FE_ALL_EXCEPT);
}
static int is_as_it_was(void) {
    return fegetround() == FE_TOWARDZERO && !fetestexcept(FE_ALL_EXCEPT);
}
#else
static void round_to_zero(int on) { (void)on; }
static int is_as_it_was(void) { return 1; }
#endif

static void print_bytes(const net_state *of) {
    for (size_t i = 0; i < sizeof *of; i++) printf("%02x", of->bytes[i]);
    printf("\n");
}

int main(void) {
    memset(&state, 0xff, sizeof state);
    net_init(&state);
    round_to_zero(1);
    if (net_run(&state, X, Y, out, N_ROWS / 2) || !is_as_it_was()) return 1;
    round_to_zero(0);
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
    print_bytes(&copy);
    net_init(&state);
    net_take_weights(&state, &copy);
    print_bytes(&state);
    return 0;
}
