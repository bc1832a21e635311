/* Adds 16-bit words in 64 bits. */

#include "../driver.h"

static int64_t total(const int16_t *words, int n) {
    int64_t sum = 0;
    for (int i = 0; i < n; i++) sum += (uint16_t)words[i];
    return sum;
}

void run(struct data *d) { d->out.f64[0] = total(d->i16[0], d->n); }
