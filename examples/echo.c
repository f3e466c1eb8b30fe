/* Cancels an echo, and learns the room as it goes. echo.py exports the model and builds this.
 *
 * Standard input has pairs of 32-bit floats: what the loudspeaker played, and what the microphone
 * heard. Standard output gets the microphone's signal without the echo. */
#include <stdio.h>

#include "canceller.h"

enum { BLOCK = 64 };

static canceller_state state;

int main(void) {
    float pairs[BLOCK][2], cleaned[BLOCK];
    canceller_real played[BLOCK], heard[BLOCK], echo[BLOCK];
    size_t n;

    canceller_init(&state);
    while ((n = fread(pairs, sizeof pairs[0], BLOCK, stdin)) > 0) {
        for (size_t i = 0; i < n; i++) {
            played[i] = pairs[i][0];
            heard[i] = pairs[i][1];
        }
        int code = canceller_run(&state, played, heard, echo, n);
        if (code) {
            fputs(code == CANCELLER_REFUSED ? "a sample is not finite\n" : "diverged\n", stderr);
            return 1;
        }
        for (size_t i = 0; i < n; i++) cleaned[i] = (float)(heard[i] - echo[i]);
        if (fwrite(cleaned, sizeof cleaned[0], n, stdout) < n) return 1;
    }
    return 0;
}
