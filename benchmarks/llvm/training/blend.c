/* Mixes two rows of bytes by a weight. */

#include "../driver.h"

static void blend(uint8_t *restrict out, const uint8_t *a, const uint8_t *b, int weight, int n) {
    for (int i = 0; i < n; i++) out[i] = (a[i] * weight + b[i] * (256 - weight)) >> 8;
}

void run(struct data *d) { blend(d->out.u8, d->u8[0], d->u8[1], d->n / 20, d->n); }
