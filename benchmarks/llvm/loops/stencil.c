/* A five-point stencil over a square of doubles. */

#include "../driver.h"

static void smooth(double *restrict out, const double *in, int side) {
    for (int y = 1; y < side - 1; y++)
        for (int x = 1; x < side - 1; x++) {
            const double *at = &in[y * side + x];
            out[y * side + x] = 0.2 * (at[0] + at[-1] + at[1] + at[-side] + at[side]);
        }
}

void run(struct data *d) { smooth(d->out.f64, d->f64[0], d->n / 50); }
