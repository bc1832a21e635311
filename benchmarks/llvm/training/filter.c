/* A 20-tap filter: a short sum within a long loop. */

#include "../driver.h"

static void filter(int32_t *restrict out, const int16_t *in, const int16_t *taps, int length, int n) {
    for (int i = 0; i < n; i++) {
        int32_t sum = 0;
        for (int k = 0; k < length; k++) sum += in[i + k] * taps[k];
        out[i] = sum;
    }
}

void run(struct data *d) { filter(d->out.i32, d->i16[0], d->i16[1], d->n / 100, d->n / 4); }
