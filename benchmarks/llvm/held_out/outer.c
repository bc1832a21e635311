/* The outer product of two vectors of 50 floats. */

#include "../driver.h"

static void product(float *restrict out, const float *a, const float *b, int n) {
    for (int y = 0; y < n; y++)
        for (int x = 0; x < n; x++) out[y * n + x] = a[y] * b[x];
}

void run(struct data *d) { product(d->out.f32, d->f32[0], d->f32[1], d->n / 40); }
