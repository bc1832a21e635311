/* Multiplies 25 x 25 matrices: a nest whose inner loop is short. */

#include "../driver.h"

static void multiply(float *restrict c, const float *a, const float *b, int n) {
    for (int i = 0; i < n; i++)
        for (int k = 0; k < n; k++)
            for (int j = 0; j < n; j++) c[i * n + j] += a[i * n + k] * b[k * n + j];
}

void run(struct data *d) { multiply(d->out.f32, d->f32[0], d->f32[1], d->n / 80); }
