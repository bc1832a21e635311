/* Counts bytes, with stores to addresses that the data gives. */

#include "../driver.h"

static void tally(int32_t *restrict counts, const uint8_t *in, int n) {
    for (int i = 0; i < n; i++) counts[in[i]]++;
}

void run(struct data *d) { tally(d->out.i32, d->u8[0], d->n); }
