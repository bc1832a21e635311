// Launches one kernel many times from a native loop: the least that a launch can cost.

#include <time.h>

typedef int (*Launch)(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                      void *stream, void **parameters, void **extra);

// Gives the seconds that it took, or -1 if a launch failed.
double launch_many(Launch launch, void *function, unsigned blocks, unsigned threads, void *stream,
                   void **parameters, int count) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 0; i < count; i++) {
        if (launch(function, blocks, 1, 1, threads, 1, 1, 0, stream, parameters, 0)) return -1;
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    return (end.tv_sec - start.tv_sec) + (end.tv_nsec - start.tv_nsec) * 1e-9;
}
