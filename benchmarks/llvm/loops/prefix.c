/* Running totals, which no vector can speed up. */

#include "../driver.h"

static void totals(int32_t *restrict out, const int32_t *in, int n) {
    int32_t total = 0;
    for (int i = 0; i < n; i++) out[i] = total += in[i];
}

void run(struct data *d) { totals(d->out.i32, d->i32[0], d->n); }
