/* Adds a multiple of one float array to another. */

#include "../driver.h"

static void saxpy(float *restrict y, const float *x, float a, int n) {
    for (int i = 0; i < n; i++) y[i] += a * x[i];
}

void run(struct data *d) { saxpy(d->out.f32, d->f32[0], 0.5f, d->n); }
