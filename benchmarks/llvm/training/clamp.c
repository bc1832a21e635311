/* Narrows 16-bit samples to bytes, with saturation. */

#include "../driver.h"

static void clamp(uint8_t *restrict out, const int16_t *in, int n) {
    for (int i = 0; i < n; i++) out[i] = in[i] < 0 ? 0 : in[i] > 255 ? 255 : in[i];
}

void run(struct data *d) { clamp(d->out.u8, d->i16[0], d->n); }
