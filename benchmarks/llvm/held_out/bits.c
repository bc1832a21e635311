/* Counts the bits in which two arrays differ. */

#include "../driver.h"

static int differing(const int32_t *a, const int32_t *b, int n) {
    int bits = 0;
    for (int i = 0; i < n; i++) bits += __builtin_popcount(a[i] ^ b[i]);
    return bits;
}

void run(struct data *d) { d->out.i32[0] = differing(d->i32[0], d->i32[1], d->n); }
