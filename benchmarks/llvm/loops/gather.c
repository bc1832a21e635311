/* Looks each index up in a table. */

#include "../driver.h"

static void look_up(float *restrict out, const float *table, const int32_t *index, int n) {
    for (int i = 0; i < n; i++) out[i] = 2 * table[index[i]];
}

void run(struct data *d) { look_up(d->out.f32, d->f32[0], d->i32[0], d->n); }
