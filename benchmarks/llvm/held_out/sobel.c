/* Horizontal edges of a square of 70 x 70 bytes. */

#include "../driver.h"

static void edges(uint8_t *restrict out, const uint8_t *in, long side) {
    for (long y = 1; y < side - 1; y++)
        for (long x = 1; x < side - 1; x++) {
            const uint8_t *up = &in[(y - 1) * side + x], *down = up + 2 * side;
            int edge = up[-1] + 2 * up[0] + up[1] - down[-1] - 2 * down[0] - down[1];
            out[y * side + x] = __builtin_abs(edge) >> 2;
        }
}

void run(struct data *d) { edges(d->out.u8, d->u8[0], d->n / 28 - 1); }
