/* Compares two made-up photos, many times over:  tunewright llvm examples/loops/photo.c */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_PIXELS = 4096 };

static uint8_t rgb[2][3 * MAX_PIXELS], grey[2][MAX_PIXELS];

static void to_grey(uint8_t *restrict out, const uint8_t *in, long pixels) {
    for (long i = 0; i < pixels; i++)
        out[i] = (77 * in[3 * i] + 150 * in[3 * i + 1] + 29 * in[3 * i + 2]) >> 8;
}

static int distance(const uint8_t *a, const uint8_t *b, long pixels) {
    int sum = 0;
    for (long i = 0; i < pixels; i++)
        sum += abs(a[i] - b[i]);
    return sum;
}

/* A vector would add these in another order, and so print other digits. */
static float brightness(const uint8_t *row, long pixels) {
    float sum = 0;
    for (long i = 0; i < pixels; i++)
        sum += row[i] * (1.0f / 255);
    return sum / pixels;
}

int main(int argc, char **argv) {
    long pixels = argc > 1 ? atol(argv[1]) : MAX_PIXELS;
    if (pixels < 16 || pixels > MAX_PIXELS) return 2;
    for (long i = 0; i < 3 * pixels; i++) {
        rgb[0][i] = i * i >> 3;
        rgb[1][i] = i * 7;
    }

    long total = 0;
    float light = 0;
    for (int frame = 0; frame < 10000; frame++) {
        rgb[frame % 2][frame % pixels] += frame;
        to_grey(grey[frame % 2], rgb[frame % 2], pixels);
        total += distance(grey[0], grey[1], pixels);
        light += brightness(grey[0], pixels / 16);
    }
    printf("%ld %.9g\n", total, light);
}
