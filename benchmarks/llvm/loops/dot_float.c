/* A float sum, whose order must be kept. */

#include "../driver.h"

static float dot(const float *a, const float *b, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++) sum += a[i] * b[i];
    return sum;
}

void run(struct data *d) { d->out.f32[0] = dot(d->f32[0], d->f32[1], d->n); }
