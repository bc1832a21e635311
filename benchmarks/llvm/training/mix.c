/* Hashes each integer with multiplications and shifts. */

#include "../driver.h"

static void mix(int32_t *restrict out, const int32_t *in, int n) {
    for (int i = 0; i < n; i++) {
        uint32_t x = in[i] * 0x9e3779b1u;
        x = (x ^ x >> 15) * 0x85ebca6bu;
        out[i] = x ^ x >> 13;
    }
}

void run(struct data *d) { mix(d->out.i32, d->i32[0], d->n); }
