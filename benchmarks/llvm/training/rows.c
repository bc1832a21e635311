/* Adds up the rows of a table with 45 columns. */

#include "../driver.h"

static void add_rows(double *restrict sums, const double *table, int rows, int columns) {
    for (int row = 0; row < rows; row++)
        for (int i = 0; i < columns; i++) sums[i] += table[row * columns + i];
}

void run(struct data *d) { add_rows(d->out.f64, d->f64[0], d->n / 40, d->n / 44); }
