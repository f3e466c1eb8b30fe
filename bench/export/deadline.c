/* Times each callback of examples/echo.c. Its worker runs on another thread, once in so many
 * blocks. With 0 for that number the callback learns for itself, and with -1 it only spins.
 *
 * For each block, standard output gets its cleaned samples and its nanoseconds, as floats. */
#define main example
#include "echo.c"
#undef main

#include <sched.h>
#include <stdlib.h>

static atomic_bool may_learn;
static char buffers[2][1 << 22]; /* so that few system calls come between the blocks */

static void *paced_worker(void *unused) {
    for (; !is_over; sched_yield())
        if (may_learn) learn(), may_learn = false;
    return unused;
}

static int learning_callback(const block *sound, float *cleaned) {
    canceller_real echo[BLOCK];
    int code = canceller_run(&live, sound->played, sound->heard, echo, BLOCK);
    for (size_t i = 0; i < BLOCK; i++) cleaned[i] = (float)(sound->heard[i] - echo[i]);
    return code;
}

static int spinning_callback(const block *sound, float *cleaned) {
    double x = sound->heard[0];
    for (int i = 0; i < 1000; i++) x = 0.5 * x + 1; /* about as long as a block */
    cleaned[0] = (float)x;
    return 0;
}

static long long nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(int argc, char **argv) {
    int period = atoi(argv[argc - 1]);
    int (*timed)(const block *, float *) =
        period > 0 ? callback : period ? spinning_callback : learning_callback;
    pthread_t thread;
    block sound = {0};
    float record[BLOCK + 1] = {0};

    setvbuf(stdin, buffers[0], _IOFBF, sizeof buffers[0]);
    setvbuf(stdout, buffers[1], _IOFBF, sizeof buffers[1]);
    start();
    if (pthread_create(&thread, NULL, paced_worker, NULL)) return 1;
    while (read_block(&sound) && sound.length == BLOCK) {
        long long begun = nanoseconds();
        if (timed(&sound, record)) return 1;
        record[BLOCK] = (float)(nanoseconds() - begun);
        fwrite(record, sizeof record, 1, stdout);
        if (period > 0 && n_queued % period == 0)
            for (may_learn = true; may_learn;) sched_yield();
    }
    is_over = true;
    return pthread_join(thread, NULL);
}
