/* Averages neighbouring bytes, which halves a row. */

#include "../driver.h"

static void halve(uint8_t *restrict out, const uint8_t *in, long n) {
    for (long i = 0; i < n; i++) out[i] = (in[2 * i] + in[2 * i + 1] + 1) >> 1;
}

void run(struct data *d) { halve(d->out.u8, d->u8[0], d->n); }
