/* Turns ASCII letters to lower case. */

#include "../driver.h"

static void lower(uint8_t *restrict out, const uint8_t *in, int n) {
    for (int i = 0; i < n; i++) out[i] = in[i] >= 'A' && in[i] <= 'Z' ? in[i] + 32 : in[i];
}

void run(struct data *d) { lower(d->out.u8, d->u8[0], d->n); }
