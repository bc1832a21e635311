/* Copies bytes backwards, between arrays that may overlap. */

#include "../driver.h"

static void reverse(uint8_t *out, const uint8_t *in, int n) {
    for (int i = 0; i < n; i++) out[i] = in[n - 1 - i];
}

void run(struct data *d) { reverse(d->out.u8, d->u8[0], d->n); }
