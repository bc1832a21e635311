/* Sums squared differences over blocks of 24 bytes. */

#include "../driver.h"

static void errors(int32_t *restrict out, const uint8_t *a, const uint8_t *b, int blocks, int size) {
    for (int block = 0; block < blocks; block++, a += size, b += size) {
        int32_t sum = 0;
        for (int i = 0; i < size; i++) sum += (a[i] - b[i]) * (a[i] - b[i]);
        out[block] = sum;
    }
}

void run(struct data *d) { errors(d->out.i32, d->u8[0], d->u8[1], d->n / 20, d->n / 83); }
