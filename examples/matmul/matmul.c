/* A tiled single-precision matrix product, C = A * B, to be tuned by tune.toml.
 *
 * Usage: matmul FOLDER. Writes the product to FOLDER/result.bin, and the time of the kernel alone
 * to FOLDER/metrics.json.
 *
 * The entries are small whole numbers, so every product and partial sum is a whole number below
 * 2^24, which a float holds exactly. Every correct variant therefore gives the same bytes, in any
 * order of summation, with or without fused multiply-adds.
 */
#define _POSIX_C_SOURCE 200809L

#include <stdint.h>
#include <stdio.h>
#include <time.h>

#define N 512
#define REPEATS 3

/* The loops within a tile, outermost first. */
#define IKJ 1
#define KIJ 2

/* A tune file need only set the tiles of I and J. */
#ifndef TILE_K
#define TILE_K 64
#endif
#ifndef ORDER
#define ORDER IKJ
#endif
#ifndef UNROLL
#define UNROLL 1
#endif

#if N % TILE_I || N % TILE_J || N % TILE_K || TILE_K % UNROLL
#error "the tiles must divide N, and UNROLL must divide TILE_K"
#endif

static _Alignas(64) float a[N][N], b[N][N], c[N][N];

/* Adds UNROLL rows of B into a row of C. The loop over j is contiguous, so it is vectorised. */
static inline void update_row(int i, int k, int j0) {
    for (int j = j0; j < j0 + TILE_J; j++) {
        float sum = c[i][j];
        for (int u = 0; u < UNROLL; u++)
            sum += a[i][k + u] * b[k + u][j];
        c[i][j] = sum;
    }
}

static inline void multiply_tile(int i0, int k0, int j0) {
#if ORDER == IKJ
    for (int i = i0; i < i0 + TILE_I; i++)
        for (int k = k0; k < k0 + TILE_K; k += UNROLL)
            update_row(i, k, j0);
#elif ORDER == KIJ
    for (int k = k0; k < k0 + TILE_K; k += UNROLL)
        for (int i = i0; i < i0 + TILE_I; i++)
            update_row(i, k, j0);
#else
#error "ORDER must be IKJ or KIJ"
#endif
}

static void multiply(void) {
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            c[i][j] = 0;
    for (int i0 = 0; i0 < N; i0 += TILE_I)
        for (int k0 = 0; k0 < N; k0 += TILE_K)
            for (int j0 = 0; j0 < N; j0 += TILE_J)
                multiply_tile(i0, k0, j0);
}

/* Whole numbers from -8 to 7, the same on every machine. */
static void fill(float matrix[N][N], uint32_t state) {
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) {
            state = state * 1664525u + 1013904223u;
            matrix[i][j] = (float)((int)(state >> 28) - 8);
        }
}

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static int save(const char *folder, const char *name, const void *bytes, size_t size) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "wb");
    if (file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0)
        return 0;
    perror(path);
    return 1;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s FOLDER\n", argv[0]);
        return 2;
    }
    fill(a, 1);
    fill(b, 2);

    /* Through a volatile pointer, the compiler can neither merge the repeats nor move them. */
    void (*volatile kernel)(void) = multiply;
    double fastest = 0;
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        double began = milliseconds();
        kernel();
        double took = milliseconds() - began;
        if (repeat == 0 || took < fastest)
            fastest = took;
    }

    char metrics[64];
    int length = snprintf(metrics, sizeof metrics, "{\"kernel_ms\": %.6f}\n", fastest);
    return save(argv[1], "result.bin", c, sizeof c) ||
           save(argv[1], "metrics.json", metrics, (size_t)length);
}
