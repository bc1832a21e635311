/* Scales the negative floats only. */

#include "../driver.h"

static void leaky(float *restrict out, const float *in, int n) {
    for (int i = 0; i < n; i++) out[i] = in[i] * (in[i] < 0 ? 0.01f : 1);
}

void run(struct data *d) { leaky(d->out.f32, d->f32[0], d->n); }
