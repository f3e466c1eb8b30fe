/* Measures the model in net.h on a QEMU MPS2 board, whose clock runs by instructions.
 *
 * Prints the bytes of state and of stack, the ticks of a known number of instructions, and then the
 * ticks of each row in rows.h. With SIZE_ONLY=1 it is the least program that runs the model, and
 * with SIZE_ONLY=0 the same without it. */
#include "net.h"

static net_state state;

#ifdef SIZE_ONLY
int main(int argc, net_real **rows) {
    if (!SIZE_ONLY) return 0;
    net_init(&state);
    return net_run(&state, rows[0], rows[1], rows[2], argc);
}
#else
#include <stdio.h>

#include "rows.h"

enum { CONTROL, VALUE, RELOAD, PAINT = 0x5EEDF00D, STACK_WORDS = 16384 };

static volatile unsigned *const timer = (volatile unsigned *)0x40000000; /* counts down */
static unsigned ticks[N_ROWS];
static net_real out[NET_N_OUTPUTS];

int main(void) {
    volatile unsigned *top, *word;
    unsigned begun, n_loops = KNOWN_INSTRUCTIONS / 2;

    timer[RELOAD] = -1, timer[CONTROL] = 1;
    timer[VALUE] = -1, begun = timer[VALUE];
    __asm__ volatile("1: subs %0, #1\n bne 1b" : "+r"(n_loops) : : "cc");
    unsigned known = begun - timer[VALUE];

    __asm__ volatile("mov %0, sp" : "=r"(top));
    for (word = top - STACK_WORDS; word < top; word++) *word = PAINT;
    net_init(&state);
    for (size_t row = 0; row < N_ROWS; row++) {
        timer[VALUE] = -1, begun = timer[VALUE];
        if (net_run(&state, X + row, LEARNS ? Y + row : NULL, out, 1)) return 1;
        ticks[row] = begun - timer[VALUE];
    }
    for (word = top - STACK_WORDS; *word == PAINT;) word++;

    printf("%u %u %u\n", sizeof state, (top - word) * sizeof *word, known);
    for (size_t row = 0; row < N_ROWS; row++) printf("%u\n", ticks[row]);
    return 0;
}
#endif
