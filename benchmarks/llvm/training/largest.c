/* The largest of some integers. */

#include "../driver.h"

static int32_t largest(const int32_t *a, int n) {
    int32_t most = 0;
    for (int i = 0; i < n; i++) most = a[i] > most ? a[i] : most;
    return most;
}

void run(struct data *d) { d->out.i32[0] = largest(d->i32[0], d->n); }
