/* The differences of neighbouring integers. */

#include "../driver.h"

static void deltas(int32_t *restrict out, const int32_t *in, int n) {
    for (int i = 1; i < n; i++) out[i] = in[i] - in[i - 1];
}

void run(struct data *d) { deltas(d->out.i32, d->i32[0], d->n); }
