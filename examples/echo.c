/* Cancels an echo in an audio callback, while a worker thread learns the room. echo.py exports the
 * model and builds this.
 *
 * Standard input has pairs of 32-bit floats: what the loudspeaker played, and what the microphone
 * heard. Standard output gets the microphone's signal without the echo. */
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>

#include "canceller.h"

enum { BLOCK = 16, QUEUE = 256 };

typedef struct {
    canceller_real played[BLOCK], heard[BLOCK];
    size_t length;
    bool follows_gap;
} block;

/* Some rows take far longer to learn than others, so the callback only predicts. */
static canceller_state live;    /* the callback's */
static canceller_state learner; /* the worker's */

/* They take turns with a third state. It is the worker's while the flag is down, and the
 * callback's while it is up. Each passes the turn on when it has finished, so neither waits. */
static canceller_state mailbox;
static atomic_bool has_mail;

/* Blocks go the other way, through a ring. Each count has one writer. */
static block queue[QUEUE];
static atomic_size_t n_queued, n_learned;
static atomic_bool is_over;

static void start(void) {
    canceller_init(&live);
    canceller_init(&learner);
    canceller_init(&mailbox);
}

/* Takes no lock, makes no system call, and does about the same work each time. */
static int callback(const block *sound, float *cleaned) {
    static bool has_dropped;
    canceller_real echo[BLOCK];

    if (has_mail) {
        canceller_take_weights(&live, &mailbox);
        has_mail = false;
    }
    int code = canceller_run(&live, sound->played, NULL, echo, sound->length);
    for (size_t i = 0; i < sound->length && !code; i++)
        cleaned[i] = (float)(sound->heard[i] - echo[i]);

    bool has_room = n_queued - n_learned < QUEUE;
    if (has_room) {
        queue[n_queued % QUEUE] = *sound;
        queue[n_queued % QUEUE].follows_gap = has_dropped;
        n_queued++;
    }
    has_dropped = !has_room;
    return code;
}

/* Learns from the blocks that are waiting, and offers the weights. */
static void learn(void) {
    canceller_real unused[BLOCK];
    size_t end = n_queued;

    for (size_t next = n_learned; next != end; next++) {
        const block *sound = &queue[next % QUEUE];
        if (sound->follows_gap) canceller_reset(&learner);
        int code = canceller_run(&learner, sound->played, sound->heard, unused, sound->length);
        if (code == CANCELLER_DIVERGED) canceller_init(&learner);
    }
    if (!has_mail) {
        canceller_take_weights(&mailbox, &learner);
        has_mail = true;
    }
    n_learned = end;
}

static void nap(void) { nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL); }

static void *worker(void *unused) {
    while (!is_over) {
        if (n_learned == n_queued) nap();
        else learn();
    }
    return unused;
}

static bool read_block(block *sound) {
    float pairs[BLOCK][2];

    sound->length = fread(pairs, sizeof pairs[0], BLOCK, stdin);
    for (size_t i = 0; i < sound->length; i++) {
        sound->played[i] = pairs[i][0];
        sound->heard[i] = pairs[i][1];
    }
    return sound->length > 0;
}

/* Stands in for the sound card. A pipe has no clock, so between callbacks it waits for the worker,
 * which at 16 kHz would have a millisecond for each block. */
int main(void) {
    pthread_t thread;
    block sound = {0};
    float cleaned[BLOCK];
    int code = 0;

    start();
    if (pthread_create(&thread, NULL, worker, NULL)) return 1;
    while (read_block(&sound) && !(code = callback(&sound, cleaned))) {
        fwrite(cleaned, sizeof cleaned[0], sound.length, stdout);
        while (n_learned != n_queued) nap();
    }
    is_over = true;
    pthread_join(thread, NULL);
    if (code) fputs(code == CANCELLER_REFUSED ? "a sample is not finite\n" : "diverged\n", stderr);
    return code || fflush(stdout) || ferror(stdout);
}
