/* A polynomial of degree six: a long chain of arithmetic for each load. */

#include "../driver.h"

static void exponential(float *restrict out, const float *in, int n) {
    for (int i = 0; i < n; i++) {
        float x = in[i], high = (x * (1.f / 720) + 1.f / 120) * x + 1.f / 24;
        out[i] = (((high * x + 1.f / 6) * x + 0.5f) * x + 1) * x + 1;
    }
}

void run(struct data *d) { exponential(d->out.f32, d->f32[0], d->n); }
