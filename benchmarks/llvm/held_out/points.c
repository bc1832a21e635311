/* The squared lengths of points with three coordinates. */

#include "../driver.h"

static void lengths(float *restrict out, const float *p, long n) {
    for (long i = 0; i < n; i++)
        out[i] = p[3 * i] * p[3 * i] + p[3 * i + 1] * p[3 * i + 1] + p[3 * i + 2] * p[3 * i + 2];
}

void run(struct data *d) { lengths(d->out.f32, d->f32[0], d->n / 2); }
