/* Turns packed RGB pixels to grey: loads with a stride of three. */

#include "../driver.h"

static void grey(uint8_t *restrict out, const uint8_t *rgb, long n) {
    for (long i = 0; i < n; i++)
        out[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
}

void run(struct data *d) { grey(d->out.u8, d->u8[0], d->n); }
