/* Prints a hash of what one call of `run` gives, and writes its CPU time in ns to argv[1]. */

#include <stdio.h>
#include <time.h>

#include "driver.h"

enum { BATCHES = 24, BATCH_NS = 100000 };

static struct data data = {.n = 2000};

static double cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static double batch_ns(int calls) {
    double start = cpu_ns();
    for (int call = 0; call < calls; call++) run(&data);
    return cpu_ns() - start;
}

int main(int argc, char **argv) {
    uint64_t state = 1;
    for (int k = 0; k < 2; k++)
        for (int i = 0; i < CAPACITY; i++) {
            state = state * 6364136223846793005u + 1442695040888963407u;
            data.u8[k][i] = state >> 56;
            data.i16[k][i] = (int)(state >> 55) - 256;
            data.i32[k][i] = state >> 54;
            data.f32[k][i] = data.f64[k][i] = (state >> 11) * 0x1p-52 - 1;
        }

    run(&data);
    uint64_t hash = 0;
    const unsigned char *bytes = (const unsigned char *)&data.out;
    for (size_t i = 0; i < sizeof data.out; i++) hash = hash * 1099511628211u + bytes[i];
    printf("%016llx\n", (unsigned long long)hash);

    /* Other processes only ever add time, so the fastest of many short batches is steady. */
    int calls = 1;
    while (batch_ns(calls) < BATCH_NS || batch_ns(calls) < BATCH_NS) calls *= 2;
    double best = batch_ns(calls);
    for (int batch = 1; batch < BATCHES; batch++) {
        double ns = batch_ns(calls);
        if (ns < best) best = ns;
    }

    FILE *file = argc > 1 ? fopen(argv[1], "w") : stderr;
    return !file || fprintf(file, "%.3f\n", best / calls) < 0 || fclose(file);
}
