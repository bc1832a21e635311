/* Multiplies complex numbers whose parts alternate. */

#include "../driver.h"

static void multiply(float *restrict out, const float *a, const float *b, long n) {
    for (long i = 0; i < 2 * n; i += 2) {
        out[i] = a[i] * b[i] - a[i + 1] * b[i + 1];
        out[i + 1] = a[i] * b[i + 1] + a[i + 1] * b[i];
    }
}

void run(struct data *d) { multiply(d->out.f32, d->f32[0], d->f32[1], d->n / 4); }
