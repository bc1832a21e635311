/* Sums the absolute differences of bytes. */

#include "../driver.h"

static int distance(const uint8_t *a, const uint8_t *b, int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) sum += __builtin_abs(a[i] - b[i]);
    return sum;
}

void run(struct data *d) { d->out.i32[0] = distance(d->u8[0], d->u8[1], d->n); }
