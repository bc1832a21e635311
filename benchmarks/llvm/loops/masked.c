/* Stores only where a condition holds. */

#include "../driver.h"

static void keep_larger(int32_t *restrict out, const int32_t *a, const int32_t *b, int n) {
    for (int i = 0; i < n; i++)
        if (a[i] > b[i]) out[i] = a[i] - b[i];
}

void run(struct data *d) { keep_larger(d->out.i32, d->i32[0], d->i32[1], d->n); }
