/* A division for each element. */

#include "../driver.h"

static void ratio(double *restrict out, const double *a, int n) {
    for (int i = 0; i < n; i++) out[i] = a[i] / (2 + a[i]);
}

void run(struct data *d) { ratio(d->out.f64, d->f64[0], d->n / 2); }
