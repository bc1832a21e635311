/* Transposes a square of 40 x 40 floats. */

#include "../driver.h"

static void transpose(float *restrict out, const float *in, int side) {
    for (int y = 0; y < side; y++)
        for (int x = 0; x < side; x++) out[y * side + x] = in[x * side + y];
}

void run(struct data *d) { transpose(d->out.f32, d->f32[0], d->n / 50); }
