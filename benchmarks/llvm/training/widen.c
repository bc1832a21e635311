/* Turns 16-bit samples to scaled floats. */

#include "../driver.h"

static void widen(float *restrict out, const int16_t *in, int n) {
    for (int i = 0; i < n; i++) out[i] = in[i] * (1.f / 32768);
}

void run(struct data *d) { widen(d->out.f32, d->i16[0], d->n); }
