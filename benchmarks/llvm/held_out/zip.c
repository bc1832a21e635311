/* Interleaves two channels. */

#include "../driver.h"

static void zip(float *restrict out, const float *left, const float *right, long n) {
    for (long i = 0; i < n; i++) {
        out[2 * i] = left[i];
        out[2 * i + 1] = right[i];
    }
}

void run(struct data *d) { zip(d->out.f32, d->f32[0], d->f32[1], d->n / 2); }
