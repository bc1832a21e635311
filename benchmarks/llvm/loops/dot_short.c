/* Sums products of 16-bit integers in 32 bits. */

#include "../driver.h"

static int32_t dot(const int16_t *a, const int16_t *b, int n) {
    int32_t sum = 0;
    for (int i = 0; i < n; i++) sum += a[i] * b[i];
    return sum;
}

void run(struct data *d) { d->out.i32[0] = dot(d->i16[0], d->i16[1], d->n); }
