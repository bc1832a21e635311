/* Counts the line ends in a text. */

#include "../driver.h"

static long count_lines(const uint8_t *text, int n) {
    long lines = 0;
    for (int i = 0; i < n; i++) lines += text[i] == '\n';
    return lines;
}

void run(struct data *d) { d->out.i32[0] = count_lines(d->u8[0], d->n); }
