/* Turns floats to bytes. */

#include "../driver.h"

static void quantise(uint8_t *restrict out, const float *in, int n) {
    for (int i = 0; i < n; i++) out[i] = (int)(in[i] * 127 + 128);
}

void run(struct data *d) { quantise(d->out.u8, d->f32[0], d->n); }
